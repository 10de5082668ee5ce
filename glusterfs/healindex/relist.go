package healindex

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
)

// A brick takes a file out of its backlog when the marks that a client or a
// self-heal daemon has just updated are all zero. One whose volfile lacks a slot
// thus takes out a file that still blames that slot. A directory's heal makes such
// a file's name and, finding the blame in place, does not put it back. The copy
// stays empty, and a client can read it so.

// Relist puts each file and directory that blames one of the slots into the
// replica's backlog, and returns how many were not there. It changes no mark. It
// returns ErrUnwanted once wanted reports false.
func Relist(brick string, slots []string, wanted func() bool) (found int, err error) {
	return relist(brick, wanted, func(m ondisk.Marks) bool {
		return slices.ContainsFunc(m.Blames, func(slot string) bool { return slices.Contains(slots, slot) })
	})
}

// Reindex is Relist for every file whose marks call for a heal, on a brick of either kind.
func Reindex(brick string, kind state.SubvolKind, wanted func() bool) (found int, err error) {
	return relist(brick, wanted, func(m ondisk.Marks) bool { return len(m.Blames) > 0 || (kind == state.Disperse && m.Open) })
}

func relist(brick string, wanted func() bool, belongs func(ondisk.Marks) bool) (found int, err error) {
	backlog := ondisk.IndexWriter{Brick: brick}
	err = ondisk.EachHandle(brick, wanted, func(gfid uuid.UUID) error {
		path, kind, err := Healable(brick, gfid)
		if errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENAMETOOLONG) {
			return nil // No path leads to this directory, and no retry would find one.
		} else if err != nil || kind == 0 {
			return err
		}
		m, err := ondisk.MarksAt(path)
		if err != nil || !belongs(m) {
			return err
		}
		if _, err := os.Lstat(backlog.EntryPath(gfid)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		found++
		return backlog.Add(gfid)
	})
	return found, err
}

// Healable returns a file's path and type. The type is 0 if no heal would take the
// file out of a backlog again, because it has no name or is parked.
func Healable(brick string, gfid uuid.UUID) (path string, kind uint32, _ error) {
	path, err := ondisk.Resolve(brick, gfid)
	if err != nil {
		return "", 0, err
	}
	var stat unix.Stat_t
	if err := unix.Lstat(path, &stat); err != nil {
		return "", 0, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	kind = stat.Mode & unix.S_IFMT
	if nameless := kind != unix.S_IFDIR && stat.Nlink == 1; nameless || strings.HasPrefix(path, filepath.Join(brick, ondisk.AnonymousPrefix)) {
		return path, 0, nil
	}
	return path, kind, nil
}
