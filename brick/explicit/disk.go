package explicit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/state"
)

// DiskOf finds the file system that holds a directory. The root file system has
// the mount point / wherever else it is bound.
func DiskOf(dir string) (state.Disk, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return state.Disk{}, err
	}
	var own, root unix.Stat_t
	if err := errors.Join(unix.Stat(dir, &own), unix.Stat("/", &root)); err != nil {
		return state.Disk{}, fmt.Errorf("examine %s: %w", dir, err)
	}
	disk := state.Disk{Mount: "/", Number: own.Dev}
	if own.Dev != root.Dev {
		disk.Mount, err = mountOf(dir)
	}
	return disk, err
}

// mountOf finds the nearest mount point at or above a path that is free of links.
func mountOf(dir string) (string, error) {
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if mounted, err := storage.MountedAt(dir); err != nil || mounted.Device != 0 {
			return dir, err
		}
	}
	return dir, nil
}

// inodeBytes allows for a file's inode, attributes and names.
const inodeBytes = 4 << 10

// Held is about what a copy of a brick takes. With dense, holes count as written.
func Held(ctx context.Context, dir string, dense bool) (bytes uint64, err error) {
	err = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		var st unix.Stat_t
		if err == nil {
			err = unix.Lstat(path, &st)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil // A client has just removed it.
		} else if err != nil {
			return err
		}
		taken := uint64(st.Blocks) * 512
		if dense {
			taken = max(taken, uint64(st.Size))
		}
		// Each link of a file is met, GlusterFS's own among them.
		taken += inodeBytes
		if st.Mode&unix.S_IFMT != unix.S_IFDIR {
			taken /= max(uint64(st.Nlink), 1) //nolint:unconvert // It has 32 bits on arm64.
		}
		bytes += taken
		return ctx.Err()
	})
	return bytes, err
}
