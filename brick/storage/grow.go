package storage

import (
	"context"
	"fmt"
	"os"
	"unsafe"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/internal/command"
)

// GrowFilesystem has the file system mounted at dir fill its block device,
// node, which holds at least size bytes. It runs no program if the file
// system has that size already.
func GrowFilesystem(ctx context.Context, node, dir, fsType string, size uint64) error {
	if err := grow(ctx, node, dir, fsType, size); err != nil || fsType != XFS {
		return err
	}
	return writeXFSSuperblock(dir)
}

func grow(ctx context.Context, node, dir, fsType string, size uint64) error {
	if done, err := fills(node, dir, fsType, size); done || err != nil {
		return err
	}
	before, err := Usage(dir)
	if err != nil {
		return err
	}
	switch {
	case fsType == XFS:
		_, err = command.Run(ctx, "xfs_growfs", "-d", dir)
	case !mayResizeExt4():
		return Errorf(ErrMustUnmount, "the kernel grows a mounted ext4 file system only for a process with CAP_SYS_RESOURCE, so this one grows "+
			"when its brick next stops; stop and start the volume, or give the daemon that capability")
	default:
		_, err = command.Run(ctx, "resize2fs", node)
	}
	if err != nil {
		return fmt.Errorf("grow %s: %w", dir, err)
	}
	after, err := Usage(dir)
	if err != nil {
		return err
	}
	done, err := fills(node, dir, fsType, size)
	if err == nil && (!done || after.Capacity <= before.Capacity) {
		return fmt.Errorf("grow %s to %s: its capacity is %s afterwards; see the kernel log",
			dir, humanize.IBytes(size), humanize.IBytes(after.Capacity))
	}
	return err
}

// writeXFSSuperblock puts a mounted file system's superblock in its place on
// the disk. A growth leaves the new size in the log only. After a power cut the
// kernel can then meet a logged block beyond the end that it knows of, and
// refuses to mount. Setting the label is the one call that writes the
// superblock without freezing the file system, which a crash would leave frozen.
func writeXFSSuperblock(dir string) error {
	const getLabel, setLabel = 0x81009431, 0x41009432 // FS_IOC_GETFSLABEL, FS_IOC_SETFSLABEL
	f, err := os.Open(dir)
	if err != nil {
		return fmt.Errorf("write the XFS superblock: %w", err)
	}
	defer f.Close()
	var label [256]byte
	for _, call := range []uintptr{getLabel, setLabel} {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, f.Fd(), call, uintptr(unsafe.Pointer(&label))); errno != 0 {
			return fmt.Errorf("write the XFS superblock of %s: %w", dir, errno)
		}
	}
	return unix.Syncfs(int(f.Fd()))
}

func mayResizeExt4() bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err != nil || sets[0].Effective&(1<<unix.CAP_SYS_RESOURCE) != 0
}
