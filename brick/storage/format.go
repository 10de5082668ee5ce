package storage

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"os"

	"github.com/bricklayer-storage/bricklayer/internal/command"
	"github.com/bricklayer-storage/bricklayer/state"
)

// Format makes an XFS file system of size bytes on the file or block device at
// path, whatever it holds, and discards nothing.
func Format(ctx context.Context, path string, size uint64) error {
	if _, err := command.Run(ctx, "mkfs.xfs", append(formatOptions(size), path)...); err != nil {
		return fmt.Errorf("make a file system: %w", err)
	}
	return nil
}

func formatOptions(size uint64) []string {
	// Inodes are large enough to hold GlusterFS's usual attributes.
	options := []string{"-q", "-f", "-K", "-i", "size=512", "-n", "size=8192"}
	if size >= state.SmallBrick {
		return options
	}
	// GlusterFS uses none of these features, and each raises the least size of the log.
	options = append(options, "--unsupported", "-m", "reflink=0,rmapbt=0", "-i", "nrext64=0")
	// A growth adds allocation groups of the first size, so they are as large as
	// can be. The second holds a spare superblock, and none is under 16 MiB.
	options = append(options, "-d", fmt.Sprint("agcount=", min(2, max(1, size/(16*MiB)))))
	// The log never grows. Below this size mkfs.xfs gives it the least that works.
	if size >= 128*MiB {
		options = append(options, "-l", fmt.Sprintf("size=%dm", size/16/MiB))
	}
	return options
}

// TypeOn reads which file system a block device holds.
func TypeOn(node string) (string, error) {
	f, err := os.Open(node)
	if err != nil {
		return "", fmt.Errorf("read the superblock: %w", err)
	}
	defer f.Close()
	var head [2048]byte
	switch _, err := io.ReadFull(f, head[:]); {
	case err != nil:
		return "", fmt.Errorf("read the superblock of %s: %w", node, err)
	case string(head[:4]) == xfsMagic:
		return XFS, nil
	case binary.LittleEndian.Uint16(head[1024+0x38:]) == ext4Magic:
		return Ext4, nil
	}
	return "", fmt.Errorf("%s holds neither %s nor %s; its superblock may be damaged, so check it or replace the brick", node, XFS, Ext4)
}

func unknownType(fsType string) error {
	return fmt.Errorf("file system type %q is neither %s nor %s", fsType, XFS, Ext4)
}
