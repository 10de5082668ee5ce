package storage

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Room is what a file system has left.
type Room struct {
	// Capacity and Free are bytes, as GlusterFS compares them with storage.reserve.
	Capacity, Free     uint64
	Inodes, FreeInodes uint64
}

// RoomAt measures the file system that holds path, in one system call.
func RoomAt(path string) (Room, error) {
	var st unix.Statfs_t
	if err := unix.Statfs(path, &st); err != nil {
		return Room{}, fmt.Errorf("statfs %s: %w", path, err)
	}
	block := uint64(st.Frsize)
	return Room{Capacity: st.Blocks * block, Free: st.Bfree * block, Inodes: st.Files, FreeInodes: st.Ffree}, nil
}

// FreePreallocation has XFS give back the blocks that it set aside for files that
// may grow, as it would by itself before it refused a whole write. They can be as much
// as the files hold. Other file systems have none, and refuse the request.
func FreePreallocation(path string) {
	const freeEOFBlocks, version, wait = 0x8080583a, 1, 1 // XFS_IOC_FREE_EOFBLOCKS
	f, err := os.Open(path)
	if err != nil {
		return
	}
	defer f.Close()
	request := [32]uint32{version, wait}
	_, _, _ = unix.Syscall(unix.SYS_IOCTL, f.Fd(), freeEOFBlocks, uintptr(unsafe.Pointer(&request)))
}

// KernelReserve is the bytes that XFS or ext4 keeps for its own metadata. Each mount
// sets it anew. Its value is a path in the file system.
type KernelReserve string

// The requests XFS_IOC_SET_RESBLKS and XFS_IOC_GET_RESBLKS.
const setReserved, getReserved = 0xc0105872, 0x80105873

// Read returns the reserve, or 0 for another file system. counted is the part that
// is in Room.Free, although no file can have it: all on ext4, and none on XFS.
func (k KernelReserve) Read() (bytes, counted uint64) {
	var st unix.Statfs_t
	if unix.Statfs(string(k), &st) != nil {
		return 0, 0
	}
	switch st.Type {
	case unix.XFS_SUPER_MAGIC:
		blocks, _ := k.askXFS(getReserved, 0)
		return blocks * uint64(st.Frsize), 0
	case unix.EXT4_SUPER_MAGIC:
		text, _ := os.ReadFile(k.ext4Setting())
		blocks, _ := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
		return blocks * uint64(st.Frsize), blocks * uint64(st.Frsize)
	}
	return 0, 0
}

// Set changes the reserve until the next mount.
func (k KernelReserve) Set(bytes uint64) error {
	var st unix.Statfs_t
	if err := unix.Statfs(string(k), &st); err != nil {
		return fmt.Errorf("statfs %s: %w", k, err)
	}
	blocks := bytes / uint64(st.Frsize)
	if st.Type == unix.EXT4_SUPER_MAGIC {
		return os.WriteFile(k.ext4Setting(), strconv.AppendUint(nil, blocks, 10), 0)
	}
	_, err := k.askXFS(setReserved, blocks)
	return err
}

func (k KernelReserve) askXFS(request uintptr, blocks uint64) (uint64, error) {
	f, err := os.Open(string(k))
	if err != nil {
		return 0, err
	}
	defer f.Close()
	reserve := [2]uint64{blocks}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, f.Fd(), request, uintptr(unsafe.Pointer(&reserve))); errno != 0 {
		return 0, fmt.Errorf("reserved blocks of %s: %w", k, errno)
	}
	return reserve[0], nil
}

func (k KernelReserve) ext4Setting() string {
	var st unix.Stat_t
	_ = unix.Stat(string(k), &st) // Device 0 has no such setting.
	device, _ := os.Readlink(SysDir(st.Dev))
	return filepath.Join("/sys/fs/ext4", filepath.Base(device), "reserved_clusters")
}
