package storage

import (
	"encoding/binary"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	xfsMagic  = "XFSB"
	ext4Magic = 0xEF53
)

// fills reports whether a mounted file system is as large as it can be in
// size bytes. statfs cannot tell, as it leaves out the log and other overhead.
func fills(node, dir, fsType string, size uint64) (bool, error) {
	switch fsType {
	case XFS:
		geometry, err := readXFS(dir)
		return err == nil && geometry.fills(size), err
	case Ext4:
		geometry, err := readExt4(node)
		return err == nil && geometry.fills(size), err
	}
	return false, unknownType(fsType)
}

// xfsGeometry is laid out as the kernel fills it in.
type xfsGeometry struct {
	blockSize  uint32
	_          [7]uint32
	dataBlocks uint64
	_          [72]byte
}

func readXFS(dir string) (geometry xfsGeometry, err error) {
	const getGeometry = 0x80705864 // XFS_IOC_FSGEOMETRY_V1
	f, err := os.Open(dir)
	if err != nil {
		return geometry, fmt.Errorf("read XFS geometry: %w", err)
	}
	defer f.Close()
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, f.Fd(), getGeometry, uintptr(unsafe.Pointer(&geometry))); errno != 0 {
		return geometry, fmt.Errorf("read XFS geometry of %s: %w", dir, errno)
	}
	return geometry, nil
}

func (g xfsGeometry) fills(size uint64) bool {
	// XFS leaves out a last allocation group of fewer blocks than this.
	const minGroup = 64
	return (g.dataBlocks+minGroup)*uint64(g.blockSize) > size
}

// xfsBlocksOnDisk reads the size in the superblock. It bypasses the device's page
// cache, which XFS does not keep current.
func xfsBlocksOnDisk(node string) (uint64, error) {
	f, err := os.OpenFile(node, os.O_RDONLY|unix.O_DIRECT, 0)
	if err != nil {
		return 0, fmt.Errorf("read XFS superblock: %w", err)
	}
	defer f.Close()
	// A direct read needs aligned memory.
	super, err := unix.Mmap(-1, 0, os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANONYMOUS|unix.MAP_PRIVATE)
	if err != nil {
		return 0, fmt.Errorf("read XFS superblock: %w", err)
	}
	defer func() { _ = unix.Munmap(super) }() // it fails only for what was not mapped
	if _, err := f.ReadAt(super, 0); err != nil {
		return 0, fmt.Errorf("read XFS superblock: %w", err)
	}
	if string(super[:4]) != xfsMagic {
		return 0, fmt.Errorf("%s holds no XFS file system", node)
	}
	return binary.BigEndian.Uint64(super[8:]), nil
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
	if u16(0x38) != ext4Magic {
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
