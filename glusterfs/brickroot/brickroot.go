// Package brickroot makes a directory the root of a brick, and checks that one is.
package brickroot

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/internal/crash"
	"github.com/bricklayer-storage/bricklayer/internal/durable"
)

var (
	// ErrForeign means that a directory belongs to another volume, or
	// holds files and belongs to none.
	ErrForeign = errors.New("the directory is not this volume's brick")
	// ErrMissing means that a directory is missing or was never prepared.
	ErrMissing = errors.New("the brick's directory is missing or unmarked")
)

// Prepare makes path, whose parent must exist, the root of a new brick of
// the volume. It is safe to repeat, also after a crash, and its work is on
// disk when it returns. It changes nothing and returns ErrForeign if the
// directory is another's.
//
// Use Verify for a brick that has been prepared before: a root that has
// vanished must not be made again.
func Prepare(path string, volume uuid.UUID) error {
	if err := os.Mkdir(path, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("make the brick's directory: %w", err)
	}
	err := Verify(path, volume)
	if errors.Is(err, ErrMissing) {
		err = setVolumeID(path, volume)
	}
	if err != nil {
		return err
	}
	indices := ondisk.IndicesPath(path)
	if err := os.MkdirAll(indices, 0o700); err != nil {
		return fmt.Errorf("make the brick's indices: %w", err)
	}
	for _, dir := range []string{indices, filepath.Dir(indices), path, filepath.Dir(path)} {
		if err := durable.SyncDir(dir); err != nil {
			return err
		}
	}
	return nil
}

func setVolumeID(path string, volume uuid.UUID) error {
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	if len(entries) > 0 {
		return fmt.Errorf("%w: %s holds files but no volume id", ErrForeign, path)
	}
	// This becomes the mode of the volume's root, so no umask may narrow it.
	if err := os.Chmod(path, 0o755); err != nil {
		return err
	}
	if err := unix.Setxattr(path, ondisk.VolumeIDAttribute, volume[:], unix.XATTR_CREATE); err != nil {
		return fmt.Errorf("set %s on %s, which takes root and a file system with extended attributes: %w",
			ondisk.VolumeIDAttribute, path, err)
	}
	crash.Point("claimed a root")
	// The id must reach the disk before anything is put in the directory.
	return durable.SyncDir(path)
}

// Verify checks that path is the root of a brick of the volume, and
// changes nothing. It returns ErrMissing or ErrForeign if it is not.
func Verify(path string, volume uuid.UUID) error {
	id := make([]byte, 256)
	n, err := unix.Getxattr(path, ondisk.VolumeIDAttribute, id)
	switch {
	case errors.Is(err, unix.ENODATA), errors.Is(err, unix.ENOENT):
		return fmt.Errorf("%w: %s", ErrMissing, path)
	case err != nil:
		return fmt.Errorf("read %s of %s: %w", ondisk.VolumeIDAttribute, path, err)
	case !bytes.Equal(id[:n], volume[:]):
		return fmt.Errorf("%w: %s has the volume id %x, not %s", ErrForeign, path, id[:n], volume)
	}
	return nil
}
