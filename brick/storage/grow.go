package storage

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/internal/command"
)

// GrowFilesystem has the file system mounted at dir fill its block device,
// node, which holds at least size bytes. It runs no program if the file
// system has that size already.
func GrowFilesystem(ctx context.Context, node, dir, fsType string, size uint64) error {
	if done, err := fills(node, dir, fsType, size); done || err != nil {
		return err
	}
	before, err := Usage(dir)
	if err != nil {
		return err
	}
	switch {
	case fsType == XFS:
		err = growXFS(ctx, node, dir)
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

// growXFS refuses while the last growth is only in the log, which the kernel
// writes back every 30 s. Growing again would log the superblock anew, behind
// blocks that lie past the end recorded on the disk, and after a power cut the
// file system would not mount.
//
// Neither way to hasten that is safe. Setting the label writes the superblock
// alone, and recovery then rejects the older group headers in the log. A freeze
// writes everything, but a kill before the thaw blocks the brick for good.
func growXFS(ctx context.Context, node, dir string) error {
	live, err := readXFS(dir)
	if err != nil {
		return err
	}
	written, err := xfsBlocksOnDisk(node)
	if err != nil {
		return err
	}
	if written < live.dataBlocks {
		return Errorf(ErrTooSoon, "the kernel has yet to write back the last growth; try again within a minute")
	}
	_, err = command.Run(ctx, "xfs_growfs", "-d", dir)
	return err
}

func mayResizeExt4() bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err != nil || sets[0].Effective&(1<<unix.CAP_SYS_RESOURCE) != 0
}
