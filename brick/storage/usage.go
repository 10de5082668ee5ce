package storage

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// Usage describes the file system that holds path.
func Usage(path string) (wire.Usage, error) {
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil {
		return wire.Usage{}, fmt.Errorf("stat %s: %w", path, err)
	}
	var fs unix.Statfs_t
	if err := unix.Statfs(path, &fs); err != nil {
		return wire.Usage{}, fmt.Errorf("statfs %s: %w", path, err)
	}
	opts := "rw"
	if fs.Flags&unix.ST_RDONLY != 0 {
		opts = "ro"
	}
	if fs.Flags&unix.ST_NOSUID != 0 {
		opts += ",nosuid"
	}
	if fs.Flags&unix.ST_NODEV != 0 {
		opts += ",nodev"
	}
	if fs.Flags&unix.ST_NOATIME != 0 {
		opts += ",noatime"
	}
	block := uint64(fs.Frsize)
	return wire.Usage{
		Device:    DeviceName(st.Dev),
		MountOpts: opts,
		Capacity:  fs.Blocks * block,
		Used:      (fs.Blocks - fs.Bfree) * block,
		Free:      fs.Bavail * block,

		Inodes:     fs.Files,
		InodesUsed: fs.Files - fs.Ffree,
	}, nil
}

// SizeAt is the size of the block device at path, or else of the file system
// that holds it. It wakes no disk.
func SizeAt(path string) (uint64, error) {
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil {
		return 0, fmt.Errorf("stat %s: %w", path, err)
	}
	if st.Mode&unix.S_IFMT != unix.S_IFBLK {
		room, err := RoomAt(path)
		return room.Capacity, err
	}
	text, err := os.ReadFile(filepath.Join(SysDir(st.Rdev), "size"))
	if err != nil {
		return 0, err
	}
	sectors, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	return sectors * 512, err
}

// SysDir is the directory in which the kernel describes a block device.
func SysDir(device uint64) string {
	return fmt.Sprintf("/sys/dev/block/%d:%d", unix.Major(device), unix.Minor(device))
}

// DeviceName is the usual path of a device's node, or "device MAJOR:MINOR"
// for one that is no block device.
func DeviceName(device uint64) string {
	if name, err := os.ReadFile(filepath.Join(SysDir(device), "dm/name")); err == nil {
		return "/dev/mapper/" + strings.TrimSpace(string(name))
	}
	if target, err := os.Readlink(SysDir(device)); err == nil {
		return "/dev/" + filepath.Base(target)
	}
	return fmt.Sprintf("device %d:%d", unix.Major(device), unix.Minor(device))
}
