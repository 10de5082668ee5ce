package ec

import (
	"context"
	"os"
	"syscall"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
)

// MaxWrite is the most that a heal writes to a fragment at once, by default.
const MaxWrite = 4 << 20

// Suspect is a fragment that may lack bytes for want of room.
type Suspect struct {
	// Sink is set while it waits for a heal, or a heal is writing it.
	Sink bool
	// Lacks is the room that a heal would take, since that fills every hole.
	Lacks  uint64
	length uint64
}

// Beside is s for a file that has a fragment of the given length on another brick.
func (s Suspect) Beside(length uint64) Suspect {
	longest := max(length, s.length)
	s.Lacks, s.length = s.Lacks+longest-s.length, longest
	return s
}

// HealEndsShort reports whether a heal might run out of room in its last write. GlusterFS
// takes a short write for a whole one, so it would pass the fragment with a hole in it.
func (s Suspect) HealEndsShort(room uint64) bool {
	return s.Lacks > room && s.Lacks <= room+2*MaxWrite
}

// ReadSuspect returns false for a fragment that has every byte that its record covers.
// k is the number of data bricks.
func ReadSuspect(brick string, k int, gfid uuid.UUID) (_ Suspect, is bool, _ error) {
	f, err := ondisk.ReadFragment(brick, gfid, time.Time{})
	if err != nil || !f.Present {
		return Suspect{}, false, err
	}
	file, err := os.OpenFile(ondisk.HandlePath(brick, gfid), os.O_RDONLY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return Suspect{}, false, err
	}
	defer file.Close()
	data, err := dataOf(file)
	if err != nil || data == nil {
		return Suspect{}, false, err
	}
	s := Suspect{Sink: f.Version >= SinkBit, length: max(f.Length, stripes{k: k}.lengthFor(f.Size))}
	s.Lacks = s.length - min(s.length, extents(*data).bytes())
	return s, s.Sink || s.Lacks > 0, nil
}

// IndexedChanges says when the regular files in a disperse brick's index last changed. It
// reads no more than ten times Limit entries.
func IndexedChanges(ctx context.Context, brick string) (map[uuid.UUID]time.Time, error) {
	changed, read := map[uuid.UUID]time.Time{}, 0
	err := ondisk.EachIndexed(ctx, ondisk.XattropPath(brick), func() bool { return read < 10*healindex.Limit }, func(gfid uuid.UUID) error {
		read++
		if at, regular, err := changeOf(brick, gfid); err == nil && regular {
			changed[gfid] = at
		}
		return nil // An entry may outlast its file.
	})
	return changed, err
}

func changeOf(brick string, gfid uuid.UUID) (at time.Time, regular bool, _ error) {
	info, err := os.Lstat(ondisk.HandlePath(brick, gfid))
	if err != nil {
		return at, false, err
	}
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix()), info.Mode().IsRegular(), nil
}

// ChangedSince goes through a brick like MarkShort, for the files that were written,
// healed or marked at or after a time.
func ChangedSince(brick string, since time.Time, wanted func() bool) (files []uuid.UUID, _ error) {
	err := ondisk.EachHandle(brick, wanted, func(gfid uuid.UUID) error {
		at, regular, err := changeOf(brick, gfid)
		if regular && !at.Before(since) {
			files = append(files, gfid)
		}
		return err
	})
	return files, err
}
