package afr

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/anoninode"
	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// A rename that fails on a brick, as it can on one that is behind, leaves the directory
// with no handle there. A heal then makes it a second time under its new name, and parks
// the first. Changes go to whichever the handle leads to at the time, so each can lack
// some, at any depth and with no mark. And the brick's process goes on looking for the
// directory where it was parked, until a heal makes it anew.

// Duplicates finds the directories that a replica has both parked and under their names.
type Duplicates struct {
	// Comparison is of the other replicas that are whole.
	compare.Comparison
	Anonymous anoninode.Dir
	// Slot is that of the replica.
	Slot  string
	Blame func(ctx context.Context, b wire.Blame) error
}

const parkedCopy, namedCopy = "parked", "named"

// Drop parks the files of both copies of each such directory and removes the rest, for a
// heal to make it from the other replicas. It counts the directories that are new to it,
// and is to be repeated while the brick has anything parked.
func (t Duplicates) Drop(ctx context.Context) (found int, _ error) {
	if !slices.ContainsFunc(t.Subvol.Slots, func(s state.Slot) bool { return !s.Arbiter }) {
		return 0, nil
	}
	// All are noted first, since one can lie in another.
	found, failure := t.note(ctx)
	noted, err := directoriesIn(ondisk.DuplicatesPath(t.Anonymous.Brick()))
	if err != nil {
		return found, errors.Join(failure, err)
	}
	directories, err := t.Directories(ctx, noted)
	if err != nil {
		return found, errors.Join(failure, err)
	}
	for _, id := range noted {
		if err := t.drop(ctx, id, directories[id]); err != nil {
			failure = errors.Join(failure, fmt.Errorf("drop the directory %s: %w", id, err))
		}
	}
	return found, failure
}

func (t Duplicates) noteOf(id uuid.UUID) string {
	return filepath.Join(ondisk.DuplicatesPath(t.Anonymous.Brick()), id.String())
}

func (t Duplicates) note(ctx context.Context) (found int, _ error) {
	parked, err := directoriesIn(string(t.Anonymous))
	if err != nil {
		return 0, err
	}
	directories, failure := t.Directories(ctx, parked)
	for id, names := range directories {
		name, holders := commonest(names)
		own, err := ondisk.GFIDOf(t.Anonymous.Brick(), name)
		if err == nil && own == id && holders == len(t.Subvol.Slots) {
			found, err = found+1, os.MkdirAll(t.noteOf(id), 0o700)
		}
		failure = errors.Join(failure, err)
	}
	return found, failure
}

// drop does what is left to do for a noted directory, which the others have under names.
func (t Duplicates) drop(ctx context.Context, id uuid.UUID, names []wire.Name) error {
	name, holders := commonest(names)
	if holders < len(names) {
		return nil
	}
	if holders > 0 {
		if err := t.setAside(ctx, id, name); err != nil {
			return err
		}
	}
	if err := t.discard(ctx, t.noteOf(id)); err != nil {
		return err
	}
	if holders > 0 {
		own, err := ondisk.GFIDOf(t.Anonymous.Brick(), name)
		if err != nil {
			return err
		} else if own != id {
			// A heal that was under way can clear these marks without making the name.
			return t.blameFor(ctx, name.Directory)
		}
	}
	return os.Remove(t.noteOf(id))
}

// setAside moves the copies that are still in place into the note.
func (t Duplicates) setAside(ctx context.Context, id uuid.UUID, name wire.Name) error {
	parked, aside := filepath.Join(string(t.Anonymous), id.String()), filepath.Join(t.noteOf(id), parkedCopy)
	_, inPlace := os.Lstat(parked)
	if _, moved := os.Lstat(aside); errors.Is(inPlace, fs.ErrNotExist) && errors.Is(moved, fs.ErrNotExist) {
		return nil
	}
	if err := t.blameFor(ctx, name.Directory, id); err != nil {
		return err
	}
	if err := moveOnce(parked, aside); err != nil {
		return err
	}
	return ondisk.InDirectory(t.Anonymous.Brick(), name.Directory, func(dir string) error {
		if own, err := ondisk.GFIDIn(dir, string(name.Base)); err != nil || own != id {
			return err
		}
		return moveOnce(dir+"/"+string(name.Base), filepath.Join(t.noteOf(id), namedCopy))
	})
}

func moveOnce(from, to string) error {
	err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EEXIST) {
		return nil
	}
	return err
}

func (t Duplicates) blameFor(ctx context.Context, dirs ...uuid.UUID) error {
	for _, other := range t.Subvol.Slots {
		for _, dir := range dirs {
			if err := t.Blame(ctx, wire.Blame{Brick: other.BrickRef, Directory: dir, Slot: t.Slot}); err != nil {
				return err
			}
		}
	}
	return nil
}

// discard moves the directories of a note's copies to the landfill, which the brick empties. Their
// files are parked, because clients may have them open: a heal gives the same inodes their names.
func (t Duplicates) discard(ctx context.Context, note string) error {
	if err := t.parkFiles(ctx, note); err != nil {
		return err
	}
	// The parked copy goes last. While it is there, the named one is known to be due.
	for _, which := range []string{namedCopy, parkedCopy} {
		if err := moveOnce(filepath.Join(note, which), filepath.Join(ondisk.LandfillPath(t.Anonymous.Brick()), uuid.NewString())); err != nil {
			return err
		}
	}
	return nil
}

func (t Duplicates) parkFiles(ctx context.Context, path string) error {
	dir, err := ondisk.OpenDirectory(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	// A tree can be deeper than a path can be long.
	path = fmt.Sprintf("/proc/self/fd/%d", dir.Fd())
	var failure error
	err = ondisk.EachEntry(ctx, path, func(string) bool { return failure == nil }, func(e wire.Entry) {
		if from := path + "/" + string(e.Base); e.IsDir {
			failure = t.parkFiles(ctx, from)
		} else {
			failure = t.Anonymous.ParkFile(from, e.ID)
		}
	})
	return errors.Join(err, failure)
}

// directoriesIn lists the directories that are named by an id.
func directoriesIn(path string) (ids []uuid.UUID, _ error) {
	entries, err := ondisk.ReadDirectory(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if id, isEntry := ondisk.ParseGFID(entry.Name()); isEntry && entry.IsDir() {
			ids = append(ids, id)
		}
	}
	return ids, err
}
