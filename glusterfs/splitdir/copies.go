package splitdir

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/afr"
	"github.com/bricklayer-storage/bricklayer/glusterfs/anoninode"
	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/internal/crash"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// This file is one brick's part in a Repair.

// copies is a directory under each name that a brick has for it.
type copies struct {
	wire.DirectoryView
	// paths has first the one that clients reach, if they reach any.
	paths []string
}

// withCopies calls use with paths that stay valid whatever clients rename above them.
func withCopies(brick string, q wire.DirectoryQuery, use func(copies) error) error {
	names, err := compare.NamesOf(brick, q.Directory)
	if err != nil {
		return err
	}
	var c copies
	if names.IsDir {
		c.Handle = &names.Known[0]
	}
	for _, name := range q.Names {
		var lead *uuid.UUID
		var path string
		parent := -1
		if err := ondisk.InDirectory(brick, name.Directory, func(dir string) (err error) {
			parent, err = unix.Open(dir, unix.O_PATH|unix.O_CLOEXEC, 0)
			return err
		}); err != nil {
			return err
		} else if parent >= 0 {
			defer func() { _ = unix.Close(parent) }()
			dir := fmt.Sprint("/proc/self/fd/", parent)
			id, err := ondisk.GFIDIn(dir, string(name.Base))
			if err != nil {
				return err
			}
			lead, path = &id, dir+"/"+string(name.Base)
		}
		c.GFIDs = append(c.GFIDs, lead)
		if lead == nil || *lead != q.Directory {
			continue
		}
		if info, err := os.Lstat(path); err != nil || !info.IsDir() || name.Directory == q.Directory {
			return errors.Join(fmt.Errorf("%q is no name of a directory", name.Base), err)
		}
		if c.Handle != nil && compare.SameName(name)(*c.Handle) {
			c.paths = slices.Insert(c.paths, 0, path)
		} else {
			c.paths = append(c.paths, path)
		}
	}
	return use(c)
}

// View answers a query from the brick's directories. It leaves out the port.
func View(p anoninode.Dir, q wire.DirectoryQuery) (s wire.DirectoryView, _ error) {
	err := withCopies(p.Brick(), q, func(c copies) error {
		if _, err := os.Lstat(filepath.Join(string(p), q.Directory.String())); err == nil {
			return fmt.Errorf("a heal has parked it: %w", ErrBusy)
		}
		indexed, err := healindex.Indexed(p.Brick(), compare.Column(q.Names, func(n wire.Name) uuid.UUID { return n.Directory }))
		s = c.DirectoryView
		s.Healing, s.Hidden = len(indexed) > 0, map[uuid.UUID]wire.Access{}
		for i := 1; i < len(c.paths) && err == nil; i++ {
			err = noteHidden(&s, q.Directory, c.paths[i], c.paths[0])
		}
		return err
	})
	return s, err
}

// noteHidden adds a directory that stands at two paths, and those below that do.
func noteHidden(s *wire.DirectoryView, id uuid.UUID, hidden, shown string) (err error) {
	if s.Hidden[id], err = accessOf(hidden); err != nil {
		return err
	}
	below, holds, err := subdirectoriesOf(hidden)
	s.Hides = s.Hides || holds
	for i := 0; i < len(below) && err == nil; i++ {
		var same bool
		id, same, err = sameEntry(hidden, shown, below[i])
		if same {
			err = noteHidden(s, id, hidden+"/"+below[i], shown+"/"+below[i])
		}
	}
	return err
}

// sameEntry returns where a name leads in hidden, and whether it does so in shown.
func sameEntry(hidden, shown, base string) (id uuid.UUID, same bool, _ error) {
	id, err := ondisk.GFIDIn(hidden, base)
	other, otherErr := ondisk.GFIDIn(shown, base)
	return id, id == other && id != uuid.Nil, errors.Join(err, otherErr)
}

func accessOf(path string) (wire.Access, error) {
	var stat unix.Stat_t
	err := unix.Stat(path, &stat)
	return wire.Access{UID: stat.Uid, GID: stat.Gid, Mode: stat.Mode &^ unix.S_IFMT}, err
}

// MergeCopies moves all that the copies of a directory hold into the first. It removes no
// file's last name, and a second call finishes one that was cut short.
func MergeCopies(brick string, u wire.CopyMerge) error {
	return withCopies(brick, u.DirectoryQuery, func(c copies) error {
		switch {
		case len(c.paths) == 0:
			return nil
		case c.Handle == nil:
			if err := ondisk.PointHandle(brick, u.Directory, namesOn(c.DirectoryView, u.Directory, u.Names)[0]); err != nil {
				return err
			}
		case !compare.HasName(u.Names, *c.Handle):
			return fmt.Errorf("it has been renamed: %w", ErrBusy)
		}
		err := restoreAccess(brick, u.Access)
		// Clients may be at work in the copy that they reach, so that one stays.
		for i := 1; i < len(c.paths) && err == nil; i++ {
			err = mergeInto(brick, u.Directory, c.paths[i], c.paths[0])
		}
		return err
	})
}

// restoreAccess undoes what GlusterFS does to a directory whose mds attribute it cannot
// reach. See ondisk.MDSAttribute.
func restoreAccess(brick string, access map[uuid.UUID]wire.Access) (err error) {
	for id, to := range access {
		err = errors.Join(err, ondisk.InDirectory(brick, id, func(path string) error {
			// The owner is set first, so a mode of 0 also shows a call that was cut short.
			if now, err := accessOf(path); err != nil || (now != wire.Access{} && now != wire.Access{UID: to.UID, GID: to.GID}) {
				return err
			}
			if err := unix.Chown(path, int(to.UID), int(to.GID)); err != nil {
				return err
			}
			return unix.Chmod(path, to.Mode)
		}))
	}
	return err
}

// mergeInto moves all that one copy of a directory holds into the other.
func mergeInto(brick string, dir uuid.UUID, hidden, shown string) error {
	entries, err := os.ReadDir(hidden)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if err := mergeEntry(brick, dir, hidden, shown, e); err != nil {
			return fmt.Errorf("bring back %q: %w", e.Name(), err)
		}
		crash.Point("brought back a hidden name")
	}
	// Only now, since a blame makes this brick the source of a heal.
	if err := mergeAttributes(brick, dir, hidden, shown); err != nil {
		return fmt.Errorf("carry over the attributes of directory %s: %w", dir, err)
	}
	return nil
}

func mergeEntry(brick string, dir uuid.UUID, hidden, shown string, e fs.DirEntry) error {
	from := hidden + "/" + e.Name()
	move := func(base string) error {
		return unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, shown+"/"+base, unix.RENAME_NOREPLACE)
	}
	if err := move(e.Name()); !errors.Is(err, unix.EEXIST) {
		return err
	}
	id, same, err := sameEntry(hidden, shown, e.Name())
	switch {
	case err != nil:
		return err
	case same && e.IsDir():
		if err := mergeInto(brick, id, from, shown+"/"+e.Name()); err != nil {
			return err
		}
		return unix.Rmdir(from)
	case same:
		return dropLink(from, shown+"/"+e.Name())
	}
	// A client has made the name anew.
	base := nameBeside(e.Name(), id)
	if e.IsDir() && id != uuid.Nil {
		if err := ondisk.PointHandle(brick, id, wire.Name{Directory: dir, Base: []byte(base)}); err != nil {
			return err
		}
	}
	return move(base)
}

// dropLink removes a name if another leads to the same inode.
func dropLink(name, other string) error {
	a, err := os.Lstat(name)
	b, otherErr := os.Lstat(other)
	if !os.SameFile(a, b) {
		return errors.Join(errors.New("two files have its id"), err, otherErr)
	}
	return unix.Unlink(name)
}

// nameBeside is the same on every brick, and no longer than a name can be.
func nameBeside(base string, id uuid.UUID) string {
	suffix := "." + id.String()
	return base[:min(len(base), unix.NAME_MAX-len(suffix))] + suffix
}

// mergeAttributes gives shown those that it lacks, and the blames of hidden.
// Dispersed bricks are compared afterwards instead.
func mergeAttributes(brick string, dir uuid.UUID, hidden, shown string) error {
	names, err := ondisk.ListAttributes(hidden)
	if err != nil {
		return err
	}
	for _, name := range names {
		if name == "" || name == ondisk.AFRDirty || strings.HasPrefix(name, ondisk.ECPrefix) {
			continue
		}
		value, err := ondisk.Attribute(hidden, name)
		slot, blames := strings.CutPrefix(name, ondisk.AFRPrefix)
		switch {
		case err != nil:
		case !blames:
			err = unix.Lsetxattr(shown, name, value, unix.XATTR_CREATE)
		case len(bytes.Trim(value, "\x00")) > 0:
			err = afr.BlameNames(brick, wire.Blame{Directory: dir, Slot: slot})
		}
		if err != nil && !errors.Is(err, unix.EEXIST) {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
