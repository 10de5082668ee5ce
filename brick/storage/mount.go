package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/internal/crash"
	"github.com/bricklayer-storage/bricklayer/internal/retry"
	"github.com/bricklayer-storage/bricklayer/state"
)

// MountPoint is the directory at which a brick's storage is mounted.
func MountPoint(b state.Brick) string { return filepath.Dir(b.Path) }

// Mounted describes what is mounted at a directory.
type Mounted struct {
	// Device is the number of the mounted device, or 0 if there is none.
	Device uint64
	// Failed is set if the file system has shut itself down after an I/O
	// error. Only a new mount brings it back.
	Failed bool
}

// MountedAt tells what is mounted at dir, which need not exist. Its cost does
// not depend on the number of mounts.
func MountedAt(dir string) (Mounted, error) {
	var st unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, dir, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_TYPE, &st)
	switch {
	case errors.Is(err, unix.ENOENT):
		return Mounted{}, nil
	case errors.Is(err, unix.EIO):
		return failedMountAt(dir)
	case err != nil:
		return Mounted{}, fmt.Errorf("examine mount point %s: %w", dir, err)
	case st.Attributes&unix.STATX_ATTR_MOUNT_ROOT == 0:
		return Mounted{}, nil
	}
	return Mounted{Device: unix.Mkdev(st.Dev_major, st.Dev_minor)}, nil
}

// failedMountAt asks the mount table about a directory that cannot be examined.
func failedMountAt(dir string) (Mounted, error) {
	parent, err := filepath.EvalSymlinks(filepath.Dir(dir))
	if err != nil {
		return Mounted{}, fmt.Errorf("examine mount point %s: %w", dir, err)
	}
	resolved := filepath.Join(parent, filepath.Base(dir))
	mounts, err := mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) {
		return m.Mountpoint != resolved, false
	})
	if err != nil {
		return Mounted{}, fmt.Errorf("read the mount table: %w", err)
	}
	if len(mounts) == 0 {
		return Mounted{}, fmt.Errorf("examine mount point %s: %w", dir, unix.EIO)
	}
	top := mounts[len(mounts)-1]
	return Mounted{Device: unix.Mkdev(uint32(top.Major), uint32(top.Minor)), Failed: true}, nil
}

// mountFlags keep the set-uid files and device nodes that clients make from
// working on the peer.
const mountFlags = unix.MS_NOATIME | unix.MS_NOSUID | unix.MS_NODEV

// Mount mounts the block device node at dir, which it makes if need be.
//
// There is no discard option: it would punch holes in a reserved image, and
// makes a thin pool fail writes while freed chunks are on their way back.
//
// With delayed allocation, a power cut can leave a file on ext4 its length and
// not its bytes. A fragment that was just healed would then read as zeros, and
// pass for whole.
func Mount(node, dir string) error {
	fsType, err := TypeOn(node)
	if err != nil {
		return fmt.Errorf("mount %s: %w", node, err)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fmt.Errorf("make the mount point: %w", err)
	}
	var options string
	if fsType == Ext4 {
		options = "nodelalloc"
	}
	if err := unix.Mount(node, dir, fsType, mountFlags, options); err != nil {
		return fmt.Errorf("mount %s (%s) at %s: %w", node, fsType, dir, err)
	}
	crash.Point("mounted")
	// A second mount of a device shares the state of the first.
	m, err := MountedAt(dir)
	if err == nil && m.Failed {
		return fmt.Errorf("the file system on %s has shut down after an I/O error, and is still mounted elsewhere; unmount it there", node)
	}
	return err
}

// Restrict makes a mount that is in place, and may be in use, nosuid and nodev.
func Restrict(dir string) error {
	var st unix.Statfs_t
	if err := unix.Statfs(dir, &st); err != nil {
		return fmt.Errorf("statfs %s: %w", dir, err)
	}
	if st.Flags&unix.ST_NOSUID != 0 && st.Flags&unix.ST_NODEV != 0 {
		return nil
	}
	flags := uintptr(unix.MS_REMOUNT | unix.MS_BIND | mountFlags)
	if st.Flags&unix.ST_RDONLY != 0 {
		flags |= unix.MS_RDONLY
	}
	if err := unix.Mount("", dir, "", flags, ""); err != nil {
		return fmt.Errorf("remount %s with nosuid and nodev: %w", dir, err)
	}
	return nil
}

// TypeAt tells which of the two file systems is mounted at a brick's mount point.
func TypeAt(dir string) (string, error) {
	var st unix.Statfs_t
	if err := unix.Statfs(dir, &st); err != nil {
		return "", fmt.Errorf("statfs %s: %w", dir, err)
	}
	if st.Type == unix.EXT4_SUPER_MAGIC {
		return Ext4, nil
	}
	return XFS, nil
}

// Unmount unmounts dir, and fails if the file system stays in use.
func Unmount(ctx context.Context, dir string) error {
	var err error
	RetryBriefly(ctx, func() bool {
		err = unix.Unmount(dir, unix.UMOUNT_NOFOLLOW)
		return !errors.Is(err, unix.EBUSY)
	})
	switch {
	case errors.Is(err, unix.EBUSY):
		return fmt.Errorf("unmount %s: %w; end what uses it (fuser -vm %[1]s names it)", dir, err)
	case err != nil:
		return fmt.Errorf("unmount %s: %w", dir, err)
	}
	crash.Point("unmounted")
	return nil
}

// RetryBriefly calls done until it returns true, for about a second at most. It
// rides out those who hold a file or a device for an instant: udev, or a child
// between fork and exec. The kernel gives no notice when they let go.
func RetryBriefly(ctx context.Context, done func() bool) {
	const maxTries = 11
	tries := 0
	// The caller knows from done how it went.
	_ = retry.Backoff{First: time.Millisecond, Max: time.Second}.Until(ctx, func() (bool, error) {
		tries++
		return done() || tries == maxTries, nil
	})
}

// RemoveMountPoint removes dir if it is there and empty. Files that were put
// in it while nothing was mounted are not the brick's, and keep it in place.
func RemoveMountPoint(dir string) error {
	err := unix.Rmdir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENOTEMPTY) {
		return fmt.Errorf("remove mount point %s: %w", dir, err)
	}
	return nil
}

// Foreign is the error for a mount point that holds something other than the
// brick's storage.
func Foreign(dir string, m Mounted) error {
	return fmt.Errorf("%s is mounted at %s, and is not this brick's storage; unmount it", DeviceName(m.Device), dir)
}
