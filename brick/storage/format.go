package storage

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/bricklayer-storage/bricklayer/internal/command"
)

// Format makes a file system on the file or block device at path, whatever it
// holds, and discards nothing. fresh promises a file that was just made:
// it reads as zeros, and was never mounted.
// Inodes are large enough to hold GlusterFS's attributes.
func Format(ctx context.Context, path, fsType string, fresh bool) error {
	var err error
	switch fsType {
	case XFS:
		_, err = command.Run(ctx, "mkfs.xfs", "-q", "-f", "-K", "-i", "size=512", "-n", "size=8192", path)
	case Ext4:
		err = formatExt4(ctx, path, fresh)
	default:
		return unknownType(fsType)
	}
	if err != nil {
		return fmt.Errorf("make a file system: %w", err)
	}
	return nil
}

func formatExt4(ctx context.Context, path string, fresh bool) error {
	args := []string{"-q", "-F", "-b", "4096", "-I", "512", "-m", "0", "-E"}
	if !fresh {
		_, err := command.Run(ctx, "mkfs.ext4", append(args, "nodiscard", path)...)
		return err
	}
	// Unless it is known to be zeroed, the kernel zeroes the inode tables after
	// the first mount, which punches holes in an image.
	args = append(args, "nodiscard,assume_storage_prezeroed=1")
	// To learn whether a file is mounted, mkfs.ext4 examines every mount of the
	// machine, which among a thousand bricks takes longer than the formatting.
	// The only way round that is to give it the answer yes, and overrule it.
	_, err := command.RunWith(ctx, []string{"EXT2FS_PRETEND_RO_MOUNT=1"}, "mkfs.ext4", append(args, "-F", path)...)
	if failed := (*command.Error)(nil); errors.As(err, &failed) {
		if _, cause, ok := strings.Cut(failed.Stderr, "Hope /etc/mtab is incorrect. "); ok {
			failed.Stderr = cause
		}
	}
	return err
}

func unknownType(fsType string) error {
	return fmt.Errorf("file system type %q is neither %s nor %s", fsType, XFS, Ext4)
}
