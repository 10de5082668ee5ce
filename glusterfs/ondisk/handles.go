package ondisk

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// maxDepth is the deepest that a directory can lie within PATH_MAX.
const maxDepth = unix.PathMax / 2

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
	top := MetaPath(brick)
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
	err := unix.Lstat(HandlePath(brick, gfid), &stat)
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

// Resolve is Locate for callers that change the file. The path of a stale handle
// can run through a user's symbolic link, and so to any file of the host.
func Resolve(brick string, gfid uuid.UUID) (string, error) {
	if handle := HandlePath(brick, gfid); HasGFID(unix.Lgetxattr, handle, gfid) {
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
	switch _, err := unix.Lgetxattr(path, GFIDAttribute, found[:]); {
	case err == nil && found == gfid:
		return path, nil
	case errors.Is(err, unix.EIO), errors.Is(err, unix.EUCLEAN), errors.Is(err, unix.EBADMSG):
		// Damaged attributes do not show that the file has gone.
		return "", &fs.PathError{Op: "read the id of", Path: path, Err: err}
	}
	return "", fs.ErrNotExist
}

// HasGFID reports whether a path leads to that id. get is unix.Getxattr or unix.Lgetxattr.
func HasGFID(get func(path, name string, value []byte) (int, error), path string, gfid uuid.UUID) bool {
	var found uuid.UUID
	_, err := get(path, GFIDAttribute, found[:])
	return err == nil && found == gfid
}

// Locate finds a path to the inode with that gfid. The handle of a file is a
// hard link. That of a directory is a symbolic link through its parent's
// handle, and the kernel would follow no more than 40 of those.
func Locate(brick string, gfid uuid.UUID) (string, error) {
	var below string
	for range maxDepth {
		if gfid == (RootGFID()) {
			return filepath.Join(brick, below), nil
		}
		handle := HandlePath(brick, gfid)
		target, err := os.Readlink(handle)
		if err != nil && !errors.Is(err, unix.EINVAL) {
			return "", err
		}
		parent, name, isDir := ParseDirectoryHandle(target)
		// A user's link can read like that of a directory, but has a second name.
		var stat unix.Stat_t
		if !isDir || (unix.Lstat(handle, &stat) == nil && stat.Nlink > 1) {
			return filepath.Join(handle, below), nil
		}
		gfid, below = parent, filepath.Join(name, below)
	}
	return "", fmt.Errorf("follow the handles above directory %s: %w", gfid, unix.ELOOP)
}

// ParseDirectoryHandle reads a link of the form ../../aa/bb/PARENT/NAME.
func ParseDirectoryHandle(target string) (parent uuid.UUID, name string, ok bool) {
	parts := strings.Split(target, "/")
	if len(parts) != 6 || parts[0] != ".." || parts[1] != ".." || parts[5] == ".." {
		return uuid.Nil, "", false
	}
	parent, ok = ParseGFID(parts[4])
	return parent, parts[5], ok
}

// ParseGFID tells entries from the file "xattrop-UUID" that they are links to.
func ParseGFID(name string) (uuid.UUID, bool) {
	gfid, err := uuid.Parse(name)
	return gfid, err == nil
}

// CompareGFIDs orders ids as their handles lie.
func CompareGFIDs(a, b uuid.UUID) int { return bytes.Compare(a[:], b[:]) }

// InDirectory is AtInode for a directory. It does nothing for one that the brick
// lacks, or to which no path that the kernel takes leads.
func InDirectory(brick string, gfid uuid.UUID, use func(path string) error) error {
	err := AtInode(brick, gfid, func(path string, stat unix.Stat_t) error {
		if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
			return nil
		}
		return use(path)
	})
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENAMETOOLONG) || errors.Is(err, unix.ELOOP) {
		return nil
	}
	return err
}

// PointHandle has the handle of a directory lead to a name, in one step.
func PointHandle(brick string, dir uuid.UUID, name wire.Name) error {
	handle, parent := HandlePath(brick, dir), name.Directory.String()
	next := handle + ".next"
	_ = os.Remove(next) // A crash may have left it.
	if err := os.MkdirAll(filepath.Dir(handle), 0o700); err != nil {
		return err
	}
	if err := os.Symlink(fmt.Sprintf("../../%s/%s/%s/%s", parent[:2], parent[2:4], parent, name.Base), next); err != nil {
		return err
	}
	return os.Rename(next, handle)
}

// AtInode calls use with a path to a regular file or a directory that stays
// with it, whatever clients rename. For anything else it returns fs.ErrNotExist.
func AtInode(brick string, gfid uuid.UUID, use func(path string, stat unix.Stat_t) error) error {
	path, err := Resolve(brick, gfid)
	if err != nil {
		return err
	}
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer func() { _ = unix.Close(fd) }()
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	pinned := pinnedPath(fd)
	if kind := stat.Mode & unix.S_IFMT; (kind != unix.S_IFREG && kind != unix.S_IFDIR) || !HasGFID(unix.Getxattr, pinned, gfid) {
		return fs.ErrNotExist
	}
	return use(pinned, stat)
}

// pinnedPath leads to the inode of a descriptor, whatever its names are.
func pinnedPath(fd int) string { return fmt.Sprint("/proc/self/fd/", fd) }
