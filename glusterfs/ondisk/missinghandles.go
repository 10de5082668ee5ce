package ondisk

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// MissingHandle is an empty or special file that has an id and no handle. A create leaves
// one when the brick has no room for the handle's directory. GlusterFS makes the handle at
// a lookup of the name, but not once a listing has shown it the file, and then no heal of
// that file ends.
type MissingHandle struct {
	Name wire.Name
	ID   uuid.UUID
}

// FindMissingHandles returns ErrUnwanted if it was cut short, and else the first error that
// it went past. It also finds files that are being made or removed, so let those calls
// end before any handle is restored.
func FindMissingHandles(brick string, wanted func() bool) (found []MissingHandle, err error) {
	var stopped error
	stop := func() error {
		if !wanted() {
			stopped = ErrUnwanted
		}
		return stopped
	}
	err = EachHandle(brick, func() bool { return stop() == nil }, func(gfid uuid.UUID) error {
		if isDir, err := IsDirectoryHandle(brick, gfid); !isDir {
			return err
		}
		return InDirectory(brick, gfid, func(dir string) (failure error) {
			err := EachName(dir, stop, func(e fs.DirEntry) error {
				failure = cmp.Or(failure, ifWithoutHandle(dir, e.Name(), func(_ *os.File, id uuid.UUID) error {
					found = append(found, MissingHandle{Name: wire.Name{Directory: gfid, Base: []byte(e.Name())}, ID: id})
					return nil
				}))
				return nil
			})
			return cmp.Or(err, failure)
		})
	})
	return found, cmp.Or(stopped, err)
}

// Restore does nothing if the file has gone or has got its handle since it was found.
func (m MissingHandle) Restore(brick string) error {
	return InDirectory(brick, m.Name.Directory, func(dir string) error {
		return ifWithoutHandle(dir, string(m.Name.Base), func(file *os.File, id uuid.UUID) error {
			if id != m.ID {
				return nil
			}
			return linkHandle(file, HandlePath(brick, id))
		})
	})
}

// ifWithoutHandle gives use the inode that it opened, whatever clients rename meanwhile.
func ifWithoutHandle(dir, base string, use func(file *os.File, id uuid.UUID) error) error {
	file, err := os.OpenFile(filepath.Join(dir, base), unix.O_PATH|unix.O_NOFOLLOW, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil || stat.Mode&unix.S_IFMT == unix.S_IFDIR || stat.Size > 0 || stat.Nlink != 1 {
		return err
	}
	var id uuid.UUID
	if _, err := unix.Getxattr(pinnedPath(int(file.Fd())), GFIDAttribute, id[:]); errors.Is(err, unix.ENODATA) {
		return nil
	} else if err != nil {
		return &fs.PathError{Op: "read the id of", Path: base, Err: err}
	}
	return use(file, id)
}

func linkHandle(file *os.File, handle string) error {
	if err := os.MkdirAll(filepath.Dir(handle), 0o700); err != nil {
		return err
	}
	switch err := unix.Linkat(unix.AT_FDCWD, pinnedPath(int(file.Fd())), unix.AT_FDCWD, handle, unix.AT_SYMLINK_FOLLOW); {
	case errors.Is(err, fs.ErrExist), errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return &fs.PathError{Op: "link", Path: handle, Err: err}
	}
	var stat unix.Stat_t
	if unix.Fstat(int(file.Fd()), &stat) == nil && stat.Nlink == 1 {
		// Its name was removed just then.
		return os.Remove(handle)
	}
	return nil
}
