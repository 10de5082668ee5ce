package process

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/internal/crash"
	"github.com/bricklayer-storage/bricklayer/internal/durable"
)

const volumeIDAttribute = "trusted.glusterfs.volume-id"

var (
	// ErrForeignRoot means that a directory belongs to another volume, or
	// holds files and belongs to none.
	ErrForeignRoot = errors.New("the directory is not this volume's brick")
	// ErrNoRoot means that a directory is missing or was never prepared.
	ErrNoRoot = errors.New("the brick's directory is missing or unmarked")
)

// PrepareRoot makes path, whose parent must exist, the root of a new brick of
// the volume. It is safe to repeat, also after a crash, and its work is on
// disk when it returns. It changes nothing and returns ErrForeignRoot if the
// directory is another's.
//
// Use VerifyRoot for a brick that has been prepared before: a root that has
// vanished must not be made again.
func PrepareRoot(path string, volume uuid.UUID) error {
	if err := os.Mkdir(path, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("make the brick's directory: %w", err)
	}
	err := VerifyRoot(path, volume)
	if errors.Is(err, ErrNoRoot) {
		err = claimRoot(path, volume)
	}
	if err != nil {
		return err
	}
	indices := filepath.Join(path, ".glusterfs", "indices")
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

func claimRoot(path string, volume uuid.UUID) error {
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	if len(entries) > 0 {
		return fmt.Errorf("%w: %s holds files but no volume id", ErrForeignRoot, path)
	}
	// This becomes the mode of the volume's root, so no umask may narrow it.
	if err := os.Chmod(path, 0o755); err != nil {
		return err
	}
	if err := unix.Setxattr(path, volumeIDAttribute, volume[:], unix.XATTR_CREATE); err != nil {
		return fmt.Errorf("set %s on %s, which takes root and a file system with extended attributes: %w", volumeIDAttribute, path, err)
	}
	crash.Point("claimed a root")
	// The mark must reach the disk before anything is put in the directory.
	return durable.SyncDir(path)
}

// VerifyRoot checks that path is the root of a brick of the volume, and
// changes nothing. It returns ErrNoRoot or ErrForeignRoot if it is not.
func VerifyRoot(path string, volume uuid.UUID) error {
	id := make([]byte, 256)
	n, err := unix.Getxattr(path, volumeIDAttribute, id)
	switch {
	case errors.Is(err, unix.ENODATA), errors.Is(err, unix.ENOENT):
		return fmt.Errorf("%w: %s", ErrNoRoot, path)
	case err != nil:
		return fmt.Errorf("read %s of %s: %w", volumeIDAttribute, path, err)
	case !bytes.Equal(id[:n], volume[:]):
		return fmt.Errorf("%w: %s has the volume id %x, not %s", ErrForeignRoot, path, id[:n], volume)
	}
	return nil
}
