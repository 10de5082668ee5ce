package storage

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/dustin/go-humanize"

	"github.com/bricklayer-storage/bricklayer/internal/command"
)

// GrowUnmounted finishes a Grow that failed with ErrMustUnmount. Nothing may be
// using the file system at dir. It is mounted again on return, unless the error
// says otherwise.
//
// resize2fs keeps no journal. So it is used only within the room that mkfs left
// for more block groups: there it moves no file or inode, and the old size
// holds until it writes the superblock, last of all.
func GrowUnmounted(ctx context.Context, dir string, size uint64) error {
	mounted, err := MountedAt(dir)
	if err != nil {
		return err
	}
	node := DeviceName(mounted.Device)
	// A loop device would detach itself at the unmount.
	held, err := os.Open(node)
	if err != nil {
		return fmt.Errorf("grow %s: %w", dir, err)
	}
	defer held.Close()
	geometry, err := readExt4(node)
	if err != nil {
		return err
	}
	if limit := geometry.roomToGrow(); size > limit {
		return fmt.Errorf("grow %s: beyond %s this ext4 file system grows safely only while mounted, which takes CAP_SYS_RESOURCE; "+
			"give the daemon that capability, or replace the brick", dir, humanize.IBytes(limit))
	}
	if err := Unmount(ctx, dir); err != nil {
		return err
	}
	return errors.Join(resizeExt4(context.WithoutCancel(ctx), node), Mount(node, dir))
}

// resizeExt4 runs programs that refuse a device which is mounted anywhere, and
// that keep it from being mounted while they run.
func resizeExt4(ctx context.Context, node string) error {
	const corrected = 1
	// Only repairs that lose nothing are made unasked.
	_, err := command.Run(ctx, "e2fsck", "-f", "-p", node)
	if exit := new(command.Error); err != nil && (!errors.As(err, &exit) || exit.ExitCode != corrected) {
		return fmt.Errorf("check the file system before growing it: %w", err)
	}
	if _, err := command.Run(ctx, "resize2fs", node); err != nil {
		return fmt.Errorf("grow the file system: %w", err)
	}
	return nil
}
