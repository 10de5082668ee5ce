package storage

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
)

// Amount is a quantity of a file system's two resources.
type Amount struct{ Bytes, Inodes uint64 }

// Ballast holds bytes and inodes of a brick's file system, in files that no client
// sees, so that they can be freed when it is full. Its value is the brick's directory.
type Ballast string

// The directory holds the file "bytes", and empty files that are numbered from 0.
func (b Ballast) dir() string   { return ondisk.BallastPath(string(b)) }
func (b Ballast) bytes() string { return filepath.Join(b.dir(), "bytes") }
func (b Ballast) inode(n uint64) string {
	return filepath.Join(b.dir(), strconv.FormatUint(n, 10))
}

// Held measures the ballast. What cannot be read counts as none.
func (b Ballast) Held() (held Amount) {
	entries, _ := os.ReadDir(b.dir())
	held.Inodes = uint64(len(entries))
	if info, err := os.Lstat(b.bytes()); err == nil {
		held = Amount{Bytes: uint64(info.Size()), Inodes: max(held.Inodes, 1) - 1}
	}
	return held
}

// Resize takes or frees the difference between held and want. To free needs no room.
func (b Ballast) Resize(held, want Amount) error {
	for n := held.Inodes; n > want.Inodes; n-- {
		if err := os.Remove(b.inode(n - 1)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if want.Bytes < held.Bytes {
		if err := os.Truncate(b.bytes(), int64(want.Bytes)); err != nil {
			return err
		}
	}
	if want.Bytes <= held.Bytes && want.Inodes <= held.Inodes {
		return nil
	}
	// No parent is made: the brick's storage may have been unmounted.
	if err := os.Mkdir(b.dir(), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	for n := held.Inodes; n < want.Inodes; n++ {
		if err := os.WriteFile(b.inode(n), nil, 0o600); err != nil {
			return err
		}
	}
	if want.Bytes <= held.Bytes {
		return nil
	}
	f, err := os.OpenFile(b.bytes(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := unix.Fallocate(int(f.Fd()), 0, int64(held.Bytes), int64(want.Bytes-held.Bytes)); err != nil {
		// A part may have been allocated.
		return errors.Join(&fs.PathError{Op: "fallocate", Path: f.Name(), Err: err}, f.Truncate(int64(held.Bytes)))
	}
	return nil
}

// Remove frees all of it.
func (b Ballast) Remove() error { return os.RemoveAll(b.dir()) }
