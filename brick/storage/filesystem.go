package storage

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"unsafe"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/internal/command"
)

// NeedProgram fails, naming the Debian package, if a program is not installed.
func NeedProgram(program, debianPackage string) error {
	if _, err := exec.LookPath(program); err != nil {
		return fmt.Errorf("%s is not in PATH: install the Debian package %s", program, debianPackage)
	}
	return nil
}

// CheckFilesystems looks for the programs that Format and GrowFilesystem run.
func CheckFilesystems() error {
	for _, need := range [][2]string{
		{"mkfs.xfs", "xfsprogs"}, {"xfs_growfs", "xfsprogs"},
		{"mkfs.ext4", "e2fsprogs"}, {"resize2fs", "e2fsprogs"}, {"e2fsck", "e2fsprogs"},
	} {
		if err := NeedProgram(need[0], need[1]); err != nil {
			return err
		}
	}
	return nil
}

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

// fills reports whether a mounted file system is as large as it can be in
// size bytes. statfs cannot tell, as it leaves out the log and other overhead.
func fills(node, dir, fsType string, size uint64) (bool, error) {
	switch fsType {
	case XFS:
		return xfsFills(dir, size)
	case Ext4:
		geometry, err := readExt4(node)
		return err == nil && geometry.fills(size), err
	}
	return false, unknownType(fsType)
}

func xfsFills(dir string, size uint64) (bool, error) {
	const (
		getGeometry = 0x80705864 // XFS_IOC_FSGEOMETRY_V1
		// XFS leaves out a last allocation group of fewer blocks than this.
		minGroup = 64
	)
	var geometry struct {
		blockSize  uint32
		_          [7]uint32
		dataBlocks uint64
		_          [72]byte
	}
	f, err := os.Open(dir)
	if err != nil {
		return false, fmt.Errorf("read XFS geometry: %w", err)
	}
	defer f.Close()
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, f.Fd(), getGeometry, uintptr(unsafe.Pointer(&geometry))); errno != 0 {
		return false, fmt.Errorf("read XFS geometry of %s: %w", dir, errno)
	}
	return (geometry.dataBlocks+minGroup)*uint64(geometry.blockSize) > size, nil
}

// ext4Geometry counts in blocks, but for blockSize.
type ext4Geometry struct{ blockSize, blocks, perGroup, inodeTable, reservedDescriptors uint64 }

// readExt4 reads the superblock through the device's page cache, which is
// where the kernel keeps the live one.
func readExt4(node string) (ext4Geometry, error) {
	f, err := os.Open(node)
	if err != nil {
		return ext4Geometry{}, fmt.Errorf("read ext4 superblock: %w", err)
	}
	defer f.Close()
	var super [1024]byte
	if _, err := f.ReadAt(super[:], 1024); err != nil {
		return ext4Geometry{}, fmt.Errorf("read ext4 superblock: %w", err)
	}
	u16 := func(at int) uint64 { return uint64(binary.LittleEndian.Uint16(super[at:])) }
	u32 := func(at int) uint64 { return uint64(binary.LittleEndian.Uint32(super[at:])) }
	if u16(0x38) != 0xEF53 {
		return ext4Geometry{}, fmt.Errorf("%s holds no ext4 file system", node)
	}
	blockSize := uint64(1024) << u32(0x18)
	return ext4Geometry{
		blockSize: blockSize, blocks: u32(0x04) | u32(0x150)<<32, perGroup: u32(0x20),
		inodeTable: u32(0x28) * u16(0x58) / blockSize, reservedDescriptors: u16(0xCE),
	}, nil
}

// descriptorSize is the bytes that describe one block group.
const descriptorSize = 64

// descriptors is the blocks that describe the groups of so many blocks.
func (g ext4Geometry) descriptors(blocks uint64) uint64 {
	return Units(Units(blocks, g.perGroup)*descriptorSize, g.blockSize)
}

func (g ext4Geometry) fills(size uint64) bool {
	// ext4 leaves out a last block group that its own tables would all but fill.
	want := size / g.blockSize
	if tail := want % g.perGroup; tail < g.inodeTable+g.descriptors(want)+g.reservedDescriptors+64 {
		want -= tail
	}
	return g.blocks >= want
}

// roomToGrow is the largest size, in bytes, whose groups can be described in
// the blocks that are set aside for that.
func (g ext4Geometry) roomToGrow() uint64 {
	groups := (g.descriptors(g.blocks) + g.reservedDescriptors) * g.blockSize / descriptorSize
	return groups * g.perGroup * g.blockSize
}
