package loop

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
)

// backing is the file behind a loop device.
type backing struct {
	// name is the file's base name, with " (deleted)" once it is unlinked.
	name          string
	device, inode uint64
}

func (img image) backs(b backing) bool {
	return b.device == img.device && b.inode == img.inode
}

// backsOrBacked also accepts an image that was unlinked while attached.
func (img image) backsOrBacked(b backing) bool {
	return img.backs(b) || b.name == filepath.Base(img.path)+" (deleted)"
}

// openNode opens a device node, and first makes it if it is absent, as it is
// where nothing manages /dev.
func openNode(path string, kind uint32, device uint64, flag int) (*os.File, error) {
	f, err := os.OpenFile(path, flag, 0)
	if !errors.Is(err, fs.ErrNotExist) {
		return f, err
	}
	if err := unix.Mknod(path, kind|0o600, int(device)); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("make %s: %w", path, err)
	}
	return os.OpenFile(path, flag, 0)
}

func openControl() (*os.File, error) {
	return openNode("/dev/loop-control", unix.S_IFCHR, unix.Mkdev(10, 237), os.O_RDWR)
}

// openLoop opens a loop device for reading. While it is open, it stays attached.
func openLoop(device uint64) (*os.File, error) {
	path := storage.DeviceName(device)
	if !strings.HasPrefix(path, "/dev/loop") {
		return nil, fmt.Errorf("%s is no loop device: %w", path, fs.ErrNotExist)
	}
	return openNode(path, unix.S_IFBLK, device, os.O_RDONLY)
}

// numberOf returns the device number of the block device with a name like loop3.
func numberOf(name string) (uint64, error) {
	text, err := os.ReadFile(filepath.Join("/sys/block", name, "dev"))
	if err != nil {
		return 0, fmt.Errorf("find %s: %w", name, err)
	}
	var major, minor uint32
	if _, err := fmt.Sscanf(string(text), "%d:%d", &major, &minor); err != nil {
		return 0, fmt.Errorf("find %s: %w", name, err)
	}
	return unix.Mkdev(major, minor), nil
}

// backingName fails with fs.ErrNotExist for all but an attached loop device.
func backingName(sysDir string) (string, error) {
	text, err := os.ReadFile(filepath.Join(sysDir, "loop/backing_file"))
	return filepath.Base(strings.TrimSuffix(string(text), "\n")), detachedAsAbsent(err)
}

func detachedAsAbsent(err error) error {
	if errors.Is(err, unix.ENXIO) || errors.Is(err, unix.ENODEV) {
		return fs.ErrNotExist
	}
	return err
}

// inspect opens a loop device and identifies its file. It fails with
// fs.ErrNotExist for all but an attached loop device.
func inspect(device uint64) (*os.File, backing, error) {
	node, err := openLoop(device)
	if err != nil {
		return nil, backing{}, detachedAsAbsent(err)
	}
	status, err := unix.IoctlLoopGetStatus64(int(node.Fd()))
	var name string
	if err == nil {
		name, err = backingName(storage.SysDir(device))
	}
	if err != nil {
		_ = node.Close()
		return nil, backing{}, fmt.Errorf("examine %s: %w", node.Name(), detachedAsAbsent(err))
	}
	return node, backing{name, status.Device, status.Inode}, nil
}

// attached opens a loop device whose file ours accepts, in whichever mount
// namespace it was attached, or returns nil. It opens no device that serves a
// file of another name, since that would hold up its detaching.
func attached(img image, ours func(backing) bool) (*os.File, error) {
	entries, err := os.ReadDir("/sys/block")
	if err != nil {
		return nil, fmt.Errorf("list loop devices: %w", err)
	}
	for _, entry := range entries {
		node, file, err := inspectIfNamed(entry.Name(), filepath.Base(img.path))
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, err
		case ours(file):
			return node, nil
		default:
			_ = node.Close()
		}
	}
	return nil, nil
}

func inspectIfNamed(blockDevice, prefix string) (*os.File, backing, error) {
	name, err := backingName(filepath.Join("/sys/block", blockDevice))
	if err != nil {
		return nil, backing{}, err
	}
	if !strings.HasPrefix(name, prefix) {
		return nil, backing{}, fs.ErrNotExist
	}
	device, err := numberOf(blockDevice)
	if err != nil {
		return nil, backing{}, err
	}
	return inspect(device)
}

// isLocal reports whether this kernel sees every use of the file. A stacked or
// remote file system has other ways to the same data.
func isLocal(file *os.File) bool {
	var st unix.Statfs_t
	return unix.Fstatfs(int(file.Fd()), &st) == nil &&
		(st.Type == unix.EXT4_SUPER_MAGIC || st.Type == unix.XFS_SUPER_MAGIC || st.Type == unix.BTRFS_SUPER_MAGIC)
}

// soleOpener reports whether the kernel vouches that nothing else has the file
// open, and so that no loop device does. That spares a look at every loop
// device of the machine. It grants a write lease only on such a file.
func soleOpener(file *os.File) bool {
	if !isLocal(file) {
		return false
	}
	if _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK); err != nil {
		return false
	}
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	return err == nil
}

// idle reports whether the image is there, and known to have no loop device.
func (img image) idle() bool {
	file, err := os.OpenFile(img.path, os.O_RDWR, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	return soleOpener(file)
}

// attach opens the image's loop device. It reuses any that exists: mounted
// through two, the file system would be destroyed. A new one detaches itself
// once it is neither open nor mounted.
func attach(ctx context.Context, img image) (*os.File, error) {
	file, err := os.OpenFile(img.path, os.O_RDWR, 0)
	if err != nil {
		return nil, fmt.Errorf("attach the image: %w", err)
	}
	defer file.Close()
	if !soleOpener(file) {
		if node, err := attached(img, img.backs); node != nil || err != nil {
			return node, err
		}
	}
	control, err := openControl()
	if err != nil {
		return nil, fmt.Errorf("attach %s: %w", img.path, err)
	}
	defer control.Close()

	// A free device is offered to all who ask, and only one of them gets it.
	var node *os.File
	storage.RetryBriefly(ctx, func() bool {
		for range 32 {
			node, err = configureFree(control, file)
			if !errors.Is(err, unix.EBUSY) && !errors.Is(err, unix.ENXIO) {
				return true
			}
		}
		return false
	})
	if err != nil {
		return nil, fmt.Errorf("attach %s: %w", img.path, err)
	}
	return node, nil
}

func configureFree(control, file *os.File) (*os.File, error) {
	index, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
	if err != nil {
		return nil, fmt.Errorf("find a free loop device: %w", err)
	}
	name := fmt.Sprintf("loop%d", index)
	device, err := numberOf(name)
	if err != nil {
		return nil, err
	}
	node, err := openNode("/dev/"+name, unix.S_IFBLK, device, os.O_RDWR)
	if err != nil {
		return nil, err
	}
	// Direct I/O keeps the brick's data from being cached twice.
	config := unix.LoopConfig{Fd: uint32(file.Fd()), Size: 512}
	config.Info.Flags = unix.LO_FLAGS_AUTOCLEAR | unix.LO_FLAGS_DIRECT_IO
	copy(config.Info.File_name[:unix.LO_NAME_SIZE-1], filepath.Base(file.Name()))
	if err := unix.IoctlLoopConfigure(int(node.Fd()), &config); err != nil {
		_ = node.Close()
		return nil, fmt.Errorf("configure %s: %w", node.Name(), err)
	}
	return node, nil
}

// detach returns nil once no loop device holds the image.
func detach(ctx context.Context, img image) error {
	var err error
	storage.RetryBriefly(ctx, func() bool {
		var node *os.File
		node, err = attached(img, img.backsOrBacked)
		if node == nil {
			return true
		}
		defer node.Close()
		// A device that is in use is only marked, to detach at its last close.
		if err = unix.IoctlSetInt(int(node.Fd()), unix.LOOP_CLR_FD, 0); err != nil {
			err = fmt.Errorf("detach %s: %w", node.Name(), err)
			return false
		}
		err = fmt.Errorf("%s is still in use through %s, perhaps in another mount namespace; unmount it there, or end what holds it",
			img.path, node.Name())
		return false
	})
	return err
}

// stretch has a loop device that is shorter than size take its file's length.
func stretch(node *os.File, size uint64) error {
	length, err := node.Seek(0, io.SeekEnd)
	if err == nil && uint64(length) < size {
		err = unix.IoctlSetInt(int(node.Fd()), unix.LOOP_SET_CAPACITY, 0)
	}
	if err != nil {
		return fmt.Errorf("grow %s: %w", node.Name(), err)
	}
	return nil
}
