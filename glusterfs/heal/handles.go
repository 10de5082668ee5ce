package heal

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"
)

// ErrUnwanted ends a walk through a brick that its caller no longer wants.
var ErrUnwanted = errors.New("it was interrupted")

// EachHandle visits the id of every file and directory of a brick, for as long
// as wanted reports true. It returns the first error that it went past. A file
// that has gone is none.
func EachHandle(brick string, wanted func() bool, visit func(gfid uuid.UUID) error) (failure error) {
	note := func(err error) {
		if failure == nil && !errors.Is(err, fs.ErrNotExist) {
			failure = err
		}
	}
	// Handles lie two levels down, in directories named for a byte of their id.
	top := filepath.Join(brick, ".glusterfs")
	counted := CountsSubdirectories(top)
	var enter func(dir string, depth int)
	enter = func(dir string, depth int) {
		// GlusterFS makes all 256 of the first level in advance, and to read
		// the empty ones would be most of the walk through a small brick.
		if depth == 1 && counted && IsLeaf(dir) {
			return
		}
		if !wanted() {
			note(ErrUnwanted)
			return
		}
		entries, err := os.ReadDir(dir)
		note(err)
		for _, entry := range entries {
			if depth < 2 && entry.IsDir() && len(entry.Name()) == 2 {
				enter(filepath.Join(dir, entry.Name()), depth+1)
			} else if gfid, isHandle := ParseGFID(entry.Name()); depth == 2 && isHandle {
				note(visit(gfid))
			}
		}
	}
	enter(top, 0)
	return failure
}

// IsDirectoryHandle tells a directory by its handle: a symbolic link with no other name.
func IsDirectoryHandle(brick string, gfid uuid.UUID) (bool, error) {
	var stat unix.Stat_t
	err := unix.Lstat(handleOf(brick, gfid), &stat)
	return stat.Mode&unix.S_IFMT == unix.S_IFLNK && stat.Nlink == 1, err
}

// CountsSubdirectories reports whether dir's file system is known to give a
// directory a link for each of its subdirectories. Not all do.
func CountsSubdirectories(dir string) bool {
	var system unix.Statfs_t
	return unix.Statfs(dir, &system) == nil && (system.Type == unix.XFS_SUPER_MAGIC || system.Type == unix.EXT4_SUPER_MAGIC)
}

// IsLeaf reports whether dir has no links but its name and its own ".".
func IsLeaf(dir string) bool {
	var stat unix.Stat_t
	return unix.Lstat(dir, &stat) == nil && stat.Nlink == 2
}

// Resolve is locate for callers that change the file. The path of a stale handle
// can run through a user's symbolic link, and so to any file of the host.
func Resolve(brick string, gfid uuid.UUID) (string, error) {
	if handle := handleOf(brick, gfid); HasGFID(unix.Lgetxattr, handle, gfid) {
		return handle, nil
	}
	path, err := Locate(brick, gfid)
	if err != nil {
		return "", err
	}
	// A path that cannot be followed for another reason may well be the file's.
	if _, err := os.Lstat(path); err != nil && !errors.Is(err, unix.ENOTDIR) {
		return "", err
	}
	var found uuid.UUID
	switch _, err := unix.Lgetxattr(path, "trusted.gfid", found[:]); {
	case err == nil && found == gfid:
		return path, nil
	case errors.Is(err, unix.EIO), errors.Is(err, unix.EUCLEAN), errors.Is(err, unix.EBADMSG):
		// Damaged attributes do not show that the file has gone.
		return "", &fs.PathError{Op: "read the id of", Path: path, Err: err}
	}
	return "", fs.ErrNotExist
}

func HasGFID(get func(path, name string, value []byte) (int, error), path string, gfid uuid.UUID) bool {
	var found uuid.UUID
	_, err := get(path, "trusted.gfid", found[:])
	return err == nil && found == gfid
}

// IndexWriter enters files in a brick's backlog.
type IndexWriter struct {
	Brick string
	// last is an earlier entry. Links to it, as GlusterFS makes them, take no inodes.
	last string
}

func (e *IndexWriter) EntryPath(gfid uuid.UUID) string {
	return filepath.Join(XattropIndex(e.Brick), gfid.String())
}

func (e *IndexWriter) Add(gfid uuid.UUID) error {
	entry := e.EntryPath(gfid)
	if err := os.Link(e.last, entry); err != nil {
		// That entry is healed and gone, or has all the links that it can take.
		if _, err := Touch(entry); err != nil {
			return err
		}
	}
	e.last = entry
	return nil
}
