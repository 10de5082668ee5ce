package heal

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

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// A rename that fails on a brick, as it can on one that is behind, leaves the directory
// with no handle there. A heal then makes it a second time under its new name, and parks
// the first. Changes go to whichever the handle leads to at the time, so each can lack
// some, at any depth and with no mark. And the brick's process goes on looking for the
// directory where it was parked, until a heal makes it anew.

// Twins finds the directories that a replica has both parked and under their names.
type Twins struct {
	// Comparison is of the other replicas that are whole.
	Comparison
	Parking Parking
	// Slot is that of the replica.
	Slot  string
	Blame func(ctx context.Context, b wire.Blame) error
}

// twinsOf has a directory, named by its id, for each twin that a heal has yet to make
// anew. That holds the copies while their files are parked.
func twinsOf(brick string) string { return filepath.Join(brick, ".glusterfs", "twins") }

const parkedCopy, namedCopy = "parked", "named"

// Drop parks the files of both copies of each such directory and removes the rest, for a
// heal to make it from the other replicas. It counts the directories that are new to it,
// and is to be repeated while the brick has anything parked.
func (t Twins) Drop(ctx context.Context) (found int, _ error) {
	if !slices.ContainsFunc(t.Subvol.Slots, func(s state.Slot) bool { return !s.Arbiter }) {
		return 0, nil
	}
	// All are noted first, since one can lie in another.
	found, failure := t.note(ctx)
	noted, err := directoriesIn(twinsOf(t.Parking.Brick()))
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

func (t Twins) noteOf(id uuid.UUID) string {
	return filepath.Join(twinsOf(t.Parking.Brick()), id.String())
}

func (t Twins) note(ctx context.Context) (found int, _ error) {
	parked, err := directoriesIn(string(t.Parking))
	if err != nil {
		return 0, err
	}
	directories, failure := t.Directories(ctx, parked)
	for id, names := range directories {
		name, holders := commonest(names)
		own, err := GFIDOf(t.Parking.Brick(), name)
		if err == nil && own == id && holders == len(t.Subvol.Slots) {
			found, err = found+1, os.MkdirAll(t.noteOf(id), 0o700)
		}
		failure = errors.Join(failure, err)
	}
	return found, failure
}

// drop does what is left to do for a noted directory, which the others have under names.
func (t Twins) drop(ctx context.Context, id uuid.UUID, names []wire.Name) error {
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
		own, err := GFIDOf(t.Parking.Brick(), name)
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
func (t Twins) setAside(ctx context.Context, id uuid.UUID, name wire.Name) error {
	parked, aside := filepath.Join(string(t.Parking), id.String()), filepath.Join(t.noteOf(id), parkedCopy)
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
	return InDirectory(t.Parking.Brick(), name.Directory, func(dir string) error {
		if own, err := GFIDIn(dir, string(name.Base)); err != nil || own != id {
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

func (t Twins) blameFor(ctx context.Context, dirs ...uuid.UUID) error {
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
func (t Twins) discard(ctx context.Context, note string) error {
	if err := t.parkFiles(ctx, note); err != nil {
		return err
	}
	// The parked copy goes last. While it is there, the named one is known to be due.
	for _, which := range []string{namedCopy, parkedCopy} {
		if err := moveOnce(filepath.Join(note, which), filepath.Join(t.Parking.Brick(), ".glusterfs", "landfill", uuid.NewString())); err != nil {
			return err
		}
	}
	return nil
}

func (t Twins) parkFiles(ctx context.Context, path string) error {
	dir, err := OpenDirectory(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	// A tree can be deeper than a path can be long.
	path = fmt.Sprintf("/proc/self/fd/%d", dir.Fd())
	var failure error
	err = EachEntry(ctx, path, func(string) bool { return failure == nil }, func(e wire.Entry) {
		if from := path + "/" + string(e.Base); e.IsDir {
			failure = t.parkFiles(ctx, from)
		} else {
			failure = t.Parking.ParkFile(from, e.ID)
		}
	})
	return errors.Join(err, failure)
}

// directoriesIn lists the directories that are named by an id.
func directoriesIn(path string) (ids []uuid.UUID, _ error) {
	entries, err := ReadDirectory(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if id, isEntry := ParseGFID(entry.Name()); isEntry && entry.IsDir() {
			ids = append(ids, id)
		}
	}
	return ids, err
}
