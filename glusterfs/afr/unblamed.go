package afr

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
)

// A client that has changed a file on only some replicas has those blame the rest.
// Each first enters the file in its xattrop index, then sets the attribute, and last
// lowers the dirty count. If the attribute does not fit, the client reports success
// all the same, and the file stays dirty with no blame. A heal then takes the longest
// copy for the right one, and merges a directory, which brings removed names back.

// ErrNoRoomForBlame means that a file's attributes leave no room for a blame.
var ErrNoRoomForBlame = errors.New("its extended attributes leave no room for the blame")

// blamesNobody reports whether some kind of change is unfinished, with no slot blamed for that kind.
func blamesNobody(c ondisk.Changelogs) bool {
	unfinished := c.Dirty
	for _, blame := range c.Blames {
		for kind, count := range blame {
			if count > 0 {
				unfinished[kind] = 0
			}
		}
	}
	return unfinished != ondisk.Changelog{}
}

// blameFor returns a slot's blame, raised to cover the unfinished kinds of change.
func blameFor(c ondisk.Changelogs, slot string) ondisk.Changelog {
	blame := c.Blames[slot]
	for kind, count := range c.Dirty {
		blame[kind] = max(blame[kind], min(count, 1))
	}
	if c.Dirty[ondisk.EntryChanges] > 0 {
		// This has all of a directory healed, and not only the names that are noted.
		blame[ondisk.DataChanges] = max(blame[ondisk.DataChanges], 1)
	}
	return blame
}

// LimitsAttributes reports whether a brick's file system may refuse a file one more
// attribute while the disk has room. XFS never does.
func LimitsAttributes(brick string) bool {
	var system unix.Statfs_t
	return unix.Statfs(brick, &system) != nil || system.Type != unix.XFS_SUPER_MAGIC
}

// Unblamed lists the files on which a replica may have failed to blame a slot. They
// are in both of its indices, and the dirty one holds only unfinished changes.
func Unblamed(ctx context.Context, brick string) ([]uuid.UUID, error) {
	var dirty []uuid.UUID
	err := ondisk.EachIndexed(ctx, ondisk.DirtyPath(brick), func() bool { return true }, func(gfid uuid.UUID) error {
		dirty = append(dirty, gfid)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return healindex.Indexed(brick, dirty)
}

// MissedChange is a change to a file that some replicas may lack.
type MissedChange struct {
	File uuid.UUID
	// Others names the other slots of the subvolume, and Missed those of them that did not take the change.
	Others, Missed []string
	// Confirmed is set if a quorum is known to have taken it.
	Confirmed bool
}

// Record has a replica blame the slots that missed the change, where GlusterFS shows
// signs of having failed to, and returns those that it blamed. The signs are that the
// blame does not fit or, for a confirmed change, that nobody is blamed: room may have
// come free since.
func (m MissedChange) Record(brick string) (blamed []string, err error) {
	err = ondisk.AtInode(brick, m.File, func(path string, _ unix.Stat_t) error {
		c, err := ondisk.ReadChangelogs(path, m.Others)
		if err != nil || c.Dirty == (ondisk.Changelog{}) {
			return err
		}
		// A heal may have ended since the index was read, and a write begun.
		if indexed, err := healindex.Indexed(brick, []uuid.UUID{m.File}); len(indexed) == 0 {
			return err
		}
		for _, slot := range m.Missed {
			if !m.Confirmed || !blamesNobody(c) {
				if err := ondisk.WriteChangelog(path, ondisk.AFRPrefix+slot, ondisk.Changelog{}, unix.XATTR_CREATE); !errors.Is(err, unix.ENOSPC) {
					continue
				}
			}
			if err := writeMakingRoom(path, ondisk.AFRPrefix+slot, blameFor(c, slot)); err != nil {
				return err
			}
			blamed = append(blamed, slot)
		}
		if entries := int32(c.Dirty[ondisk.EntryChanges]); entries < 0 || (entries > 0 && len(blamed) > 0) {
			return lowerDirtyEntries(path)
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return blamed, err
}

// lowerDirtyEntries takes the changes whose blames failed off a directory's dirty
// count, because a dirty directory is merged whoever is blamed. Changes that are under
// way count too, so it takes off the least that it sees. If that was too much, the count
// ends below zero, and the next Record puts it right.
func lowerDirtyEntries(path string) error {
	const looks, pause = 25, 2 * time.Millisecond
	least := int32(math.MaxInt32)
	for look := 1; ; look++ {
		dirty, _, err := ondisk.ReadChangelog(path, ondisk.AFRDirty)
		least = min(least, int32(dirty[ondisk.EntryChanges]))
		if err != nil || least == 0 {
			return err
		}
		if look == looks {
			dirty[ondisk.EntryChanges] -= uint32(least)
			return ondisk.WriteChangelog(path, ondisk.AFRDirty, dirty, unix.XATTR_REPLACE)
		}
		time.Sleep(pause)
	}
}

// writeMakingRoom removes as few as it must of the attributes that GlusterFS can do
// without: those that lead from the file's id to its names, and last its times,
// for which clients then see the brick's own.
func writeMakingRoom(path, name string, c ondisk.Changelog) error {
	list := make([]byte, ondisk.MaxAttribute)
	n, err := unix.Listxattr(path, list)
	if err != nil {
		return fmt.Errorf("list attributes: %w", err)
	}
	spare := slices.DeleteFunc(strings.Split(string(list[:n]), "\x00"), func(name string) bool {
		return !strings.HasPrefix(name, ondisk.LinkPrefix)
	})
	spare = append(spare, ondisk.TimesAttribute)
	for {
		if err := ondisk.WriteChangelog(path, name, c, 0); !errors.Is(err, unix.ENOSPC) {
			return err
		} else if len(spare) == 0 {
			return ErrNoRoomForBlame
		}
		if err := unix.Removexattr(path, spare[0]); err != nil && !errors.Is(err, unix.ENODATA) {
			return fmt.Errorf("remove %s: %w", spare[0], err)
		}
		spare = spare[1:]
	}
}
