package ondisk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"
)

// RestoreHandles gives a handle to each empty file that has an id and no handle, and
// returns how many it made. A create leaves such a file when the brick has no room for
// the handle's directory. GlusterFS makes the handle at a lookup of the name, but not
// once a listing has shown it the file, and then no heal of that file ends.
func RestoreHandles(brick string, wanted func() bool) (made int, err error) {
	inDirectory := func(dir string, _ unix.Stat_t) error {
		entries, failure := os.ReadDir(dir)
		for _, entry := range entries {
			if !entry.Type().IsRegular() {
				continue
			}
			restored, err := restoreHandle(brick, filepath.Join(dir, entry.Name()))
			if restored {
				made++
			} else if failure == nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
				failure = err
			}
		}
		return failure
	}
	err = EachHandle(brick, wanted, func(gfid uuid.UUID) error {
		isDir, err := IsDirectoryHandle(brick, gfid)
		if isDir {
			err = AtInode(brick, gfid, inDirectory)
		}
		if errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENAMETOOLONG) {
			return nil // No path leads to this directory, and no retry would find one.
		}
		return err
	})
	return made, err
}

// restoreHandle works on the inode that it opened, whatever clients rename meanwhile.
func restoreHandle(brick, path string) (restored bool, _ error) {
	file, err := os.OpenFile(path, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return false, err
	}
	defer file.Close()
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Size > 0 || stat.Nlink != 1 {
		return false, err
	}
	pinned := fmt.Sprint("/proc/self/fd/", file.Fd())
	var gfid uuid.UUID
	if _, err := unix.Getxattr(pinned, GFIDAttribute, gfid[:]); errors.Is(err, unix.ENODATA) {
		return false, nil
	} else if err != nil {
		return false, &fs.PathError{Op: "read the id of", Path: path, Err: err}
	}
	handle := HandlePath(brick, gfid)
	if err := os.MkdirAll(filepath.Dir(handle), 0o700); err != nil {
		return false, err
	}
	if err := unix.Linkat(unix.AT_FDCWD, pinned, unix.AT_FDCWD, handle, unix.AT_SYMLINK_FOLLOW); err != nil {
		return false, &fs.PathError{Op: "link", Path: handle, Err: err}
	}
	if unix.Fstat(int(file.Fd()), &stat) == nil && stat.Nlink == 1 {
		// It was being removed, which takes the handle first.
		return false, os.Remove(handle)
	}
	return true, nil
}
