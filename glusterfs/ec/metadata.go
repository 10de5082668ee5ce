package ec

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// GlusterFS does not sync a change of owner, mode, times or attributes. If one brick of
// a dispersed subvolume missed such a change and a power cut takes it from
// another, fewer than k may agree. The file, or all below the directory, then
// gives I/O errors, and no heal chooses among the copies.

// metadata is what the bricks must agree on. It travels as JSON, in which equal
// values are equal strings.
type metadata struct {
	Mode       uint32            `json:"mode"`
	UID        int               `json:"uid"`
	GID        int               `json:"gid"`
	Attributes map[string][]byte `json:"attributes"`
}

// isShared tells an attribute that clients set on all bricks from one that a
// brick or its file system keeps for itself.
func isShared(name string) bool {
	own := ondisk.PrivatePrefixes()
	return name != "" && !slices.ContainsFunc(own, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func metadataAt(path string, stat unix.Stat_t) (metadata, wire.Fragment, error) {
	m := metadata{Mode: stat.Mode &^ unix.S_IFMT, UID: int(stat.Uid), GID: int(stat.Gid), Attributes: map[string][]byte{}}
	list := make([]byte, ondisk.MaxAttribute)
	n, err := unix.Listxattr(path, list)
	if err != nil {
		return m, wire.Fragment{}, fmt.Errorf("list the attributes: %w", err)
	}
	for name := range strings.SplitSeq(string(list[:n]), "\x00") {
		if isShared(name) {
			if m.Attributes[name], err = ondisk.Attribute(path, name); err != nil {
				return m, wire.Fragment{}, err
			}
		}
	}
	version, err := ondisk.Attribute(path, ondisk.ECVersion)
	if err != nil {
		return m, wire.Fragment{}, err
	}
	text, err := json.Marshal(m)
	f := wire.Fragment{Present: true, Metadata: string(text)}
	for _, b := range version[min(8, len(version)):] {
		f.MetadataVersion = f.MetadataVersion<<8 | uint64(b)
	}
	return m, f, err
}

// ReadMetadata describes a disperse brick's copy of the metadata of a regular
// file or a directory.
func ReadMetadata(brick string, gfid uuid.UUID) (f wire.Fragment, err error) {
	err = ondisk.AtInode(brick, gfid, func(path string, stat unix.Stat_t) (err error) {
		_, f, err = metadataAt(path, stat)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		// A brick that has been unmounted does not lack the file.
		_, err = os.Stat(ondisk.HandlePath(brick, ondisk.RootGFID()))
	}
	return f, err
}

// applyMetadata gives a file the metadata of m, unless it has changed since it was seen.
func applyMetadata(brick string, m wire.FragmentRepair) error {
	var want metadata
	if err := json.Unmarshal([]byte(m.Metadata), &want); err != nil {
		return err
	}
	return ondisk.AtInode(brick, m.GFID, func(path string, stat unix.Stat_t) error {
		had, seen, err := metadataAt(path, stat)
		switch {
		case err != nil:
			return err
		case seen != m.Seen:
			return errChanged
		case m.Prepare:
			return nil
		}
		// A change of owner drops capabilities and mode bits, so it comes first.
		errs := []error{os.Chown(path, want.UID, want.GID)}
		for name := range had.Attributes {
			if _, kept := want.Attributes[name]; !kept {
				if err := unix.Removexattr(path, name); !errors.Is(err, unix.ENODATA) {
					errs = append(errs, os.NewSyscallError("remove "+name, err))
				}
			}
		}
		for name, value := range want.Attributes {
			errs = append(errs, os.NewSyscallError("set "+name, unix.Setxattr(path, name, value, 0)))
		}
		return errors.Join(append(errs, os.NewSyscallError("set the mode", unix.Chmod(path, want.Mode)), ondisk.Sync(path))...)
	})
}

// newer orders two copies by their versions, and then by GlusterFS's record of
// the file's times, which begins with that of the last change.
func newer(a, b wire.Fragment) bool {
	times := func(f wire.Fragment) []byte {
		var m metadata
		_ = json.Unmarshal([]byte(f.Metadata), &m) // What cannot be read is oldest.
		return m.Attributes[ondisk.TimesAttribute]
	}
	return cmp.Or(cmp.Compare(a.MetadataVersion, b.MetadataVersion), bytes.Compare(times(a), times(b))) > 0
}

// newestMetadata picks the copy that all are to get, if fewer than k are alike.
func newestMetadata(copies []wire.Fragment, k int) (newest wire.Fragment, ok bool) {
	var present []string
	for _, f := range copies {
		if !f.Present {
			continue
		}
		if f.Metadata == "" {
			// An earlier daemon, which would take the repair for one of the contents.
			return wire.Fragment{}, false
		}
		present = append(present, f.Metadata)
		if !newest.Present || newer(f, newest) {
			newest = f
		}
	}
	if _, agreed := quorum.Agreed(present, k); agreed {
		return wire.Fragment{}, false
	}
	return newest, len(present) >= k
}

// RepairMetadata finds, among some files and directories of a disperse
// subvolume, those on whose metadata too few bricks agree, and gives all bricks
// the newest. It returns their ids. It does nothing unless every brick answers.
func RepairMetadata(ctx context.Context, peers PeerClient, sv state.Subvol, ids []uuid.UUID) (repaired []uuid.UUID, _ error) {
	copies, err := compare.Fragments(ctx, peers, sv, ids, true)
	if err != nil {
		return nil, err
	}
	var errs []error
	for i, id := range ids {
		for place, slot := range sv.Slots {
			// What a heal has only just named on a new brick is no copy.
			if (slot.Stage != state.StageHealed || slot.Stale) && copies[i][place].MetadataVersion == 0 {
				copies[i][place] = wire.Fragment{}
			}
		}
		newest, ok := newestMetadata(copies[i], sv.DataBricks())
		if !ok {
			continue
		}
		// The first round shows that the copies, read one by one, were so at one time.
		var checks, changes []wire.FragmentRepair
		for place, f := range copies[i] {
			m := wire.FragmentRepair{Brick: sv.Slots[place].BrickRef, GFID: id, Seen: f, Metadata: newest.Metadata}
			if f.Present && f.Metadata != newest.Metadata {
				changes = append(changes, m)
			}
			m.Prepare = true
			if f.Present {
				checks = append(checks, m)
			}
		}
		if err := applyEach(ctx, peers, slices.Concat(checks, changes)); err != nil {
			errs = append(errs, fmt.Errorf("file %s: %w", id, err))
		} else {
			repaired = append(repaired, id)
		}
	}
	return repaired, errors.Join(errs...)
}
