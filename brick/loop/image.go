package loop

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/internal/crash"
	"github.com/bricklayer-storage/bricklayer/state"
)

const (
	imageSuffix = ".img"
	draftSuffix = ".tmp"
)

// directory is an open device. While it is open, its disk cannot be unmounted
// from under the paths that lead into it.
type directory struct {
	*os.File
	// cache is set once the directory is known by its label.
	cache *imageCache
}

// locked runs f while no other thread or process does so for this directory.
func (d directory) locked(f func() error) error {
	if err := unix.Flock(int(d.Fd()), unix.LOCK_EX); err != nil {
		return fmt.Errorf("lock %s: %w", d.Name(), err)
	}
	return errors.Join(f(), unix.Flock(int(d.Fd()), unix.LOCK_UN))
}

// image is a finished image file. Only path is set if the file is missing.
type image struct {
	path            string
	device, inode   uint64
	size, allocated uint64
}

func (d directory) imagePath(brick uuid.UUID) string {
	return filepath.Join(d.Name(), brick.String()+imageSuffix)
}

func (d directory) image(brick uuid.UUID) (image, error) {
	path := d.imagePath(brick)
	var st unix.Stat_t
	switch err := unix.Lstat(path, &st); {
	case errors.Is(err, fs.ErrNotExist):
		return image{path: path}, storage.Errorf(storage.ErrMissing, "the brick's image %s is missing", path)
	case err != nil:
		return image{}, fmt.Errorf("stat %s: %w", path, err)
	case st.Mode&unix.S_IFMT != unix.S_IFREG:
		return image{}, fmt.Errorf("%s is not a regular file; put the brick's image itself there", path)
	}
	return image{path, st.Dev, st.Ino, uint64(st.Size), uint64(st.Blocks) * 512}, nil
}

// parseName recognises ID.img and ID.ANYTHING.tmp.
func parseName(name string) (brick uuid.UUID, ready, ok bool) {
	id, _, _ := strings.Cut(name, ".")
	brick, err := uuid.Parse(id)
	if err != nil || brick.String() != id {
		return uuid.Nil, false, false
	}
	ready = name == id+imageSuffix
	return brick, ready, ready || strings.HasSuffix(name, draftSuffix)
}

// listImages returns one item for each brick that has an image or drafts.
func listImages(dir string) ([]storage.Item, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("list images: %w", err)
	}
	var items []storage.Item
	for _, entry := range entries {
		brick, ready, ok := parseName(entry.Name())
		if !ok {
			continue
		}
		info, err := entry.Info()
		if errors.Is(err, fs.ErrNotExist) && !ready {
			// The draft was finished or dropped a moment ago.
			info, err = os.Lstat(filepath.Join(dir, brick.String()+imageSuffix))
			ready = true
		}
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("list images: %w", err)
		}
		// Entries are sorted, so those of one brick are neighbours.
		if len(items) == 0 || items[len(items)-1].BrickID != brick {
			items = append(items, storage.Item{BrickID: brick})
		}
		item := &items[len(items)-1]
		item.Size += storage.Units(uint64(info.Size()), ExtentSize) * ExtentSize
		item.Ready = item.Ready || ready
	}
	return items, nil
}

// occupied is what a directory's images and drafts hold of their file system.
// It is less than their lengths where they have holes.
func occupied(dir string) (uint64, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return 0, fmt.Errorf("list images: %w", err)
	}
	var sum uint64
	for _, entry := range entries {
		var st unix.Stat_t
		if _, _, ok := parseName(entry.Name()); ok && unix.Lstat(filepath.Join(dir, entry.Name()), &st) == nil {
			sum += uint64(min(st.Size, st.Blocks*512))
		}
	}
	return sum, nil
}

// withRoom runs take, under the lock, if more bytes fit within total. take
// must leave them in the length of a file, which is how they are counted.
func (d directory) withRoom(more, total uint64, take func() error) error {
	return d.locked(func() error {
		used, err := d.cache.taken(d)
		if err != nil {
			return err
		}
		if more > total-min(used, total) {
			return storage.Errorf(storage.ErrNoRoom,
				"device %s has no room for %s more: its images take %s of %s; those of dropped bricks must go first",
				d.Name(), humanize.IBytes(more), humanize.IBytes(used), humanize.IBytes(total))
		}
		return take()
	})
}

// draft makes a sparse file of the given size. Its name is new each time, so
// a mkfs that outlived an earlier attempt cannot reach it.
func (d directory) draft(brick uuid.UUID, size, total uint64) (*os.File, error) {
	var f *os.File
	err := d.withRoom(size, total, func() (err error) {
		if f, err = os.CreateTemp(d.Name(), brick.String()+".*"+draftSuffix); err != nil {
			return fmt.Errorf("make the image: %w", err)
		}
		if err = overwriteInPlace(f); err == nil {
			err = f.Truncate(int64(size))
		}
		if err != nil {
			return errors.Join(fmt.Errorf("make the image: %w", err), f.Close(), os.Remove(f.Name()))
		}
		return nil
	})
	return f, err
}

// overwriteInPlace turns off copy-on-write for an empty file on btrfs, where
// allocated space would otherwise serve only for the first write.
func overwriteInPlace(f *os.File) error {
	const noCOW = 0x00800000 // FS_NOCOW_FL
	var st unix.Statfs_t
	if err := unix.Fstatfs(int(f.Fd()), &st); err != nil || st.Type != unix.BTRFS_SUPER_MAGIC {
		return err
	}
	return unix.IoctlSetPointerInt(int(f.Fd()), unix.FS_IOC_SETFLAGS, noCOW)
}

// extend durably lengthens an image to size, or leaves it as it was.
func (d directory) extend(img image, size uint64, dev state.Device) error {
	f, err := os.OpenFile(img.path, os.O_RDWR, 0)
	if err != nil {
		return fmt.Errorf("grow the image: %w", err)
	}
	defer f.Close()
	err = d.withRoom(size-img.size, dev.Total, func() error {
		if dev.Sparse {
			return f.Truncate(int64(size))
		}
		if err := allocate(f, img.size, size); err != nil {
			return errors.Join(err, f.Truncate(int64(img.size)))
		}
		return nil
	})
	if err != nil {
		return err
	}
	crash.Point("lengthened the image")
	return f.Sync()
}

// allocate reserves disk space for the bytes of f from start up to end.
func allocate(f *os.File, start, end uint64) error {
	var err error = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		err = unix.Fallocate(int(f.Fd()), 0, int64(start), int64(end-start))
	}
	switch {
	case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT):
		return storage.Errorf(storage.ErrNoRoom, "reserve %s in %s: %w; free what other files have taken on that file system",
			humanize.IBytes(end-start), filepath.Dir(f.Name()), err)
	case err != nil:
		return fmt.Errorf("reserve %s in %s: %w", humanize.IBytes(end-start), filepath.Dir(f.Name()), err)
	}
	return nil
}

// refill allocates the image's holes. A disk too full for that is no error:
// the brick is of more use unreserved than offline, and the next call tries again.
func (img image) refill() error {
	if img.allocated >= img.size {
		return nil
	}
	f, err := os.OpenFile(img.path, os.O_RDWR, 0)
	if err != nil {
		return fmt.Errorf("reserve the image's space: %w", err)
	}
	defer f.Close()
	if err := allocate(f, 0, img.size); !errors.Is(err, storage.ErrNoRoom) {
		return err
	}
	return nil
}

// destroy removes a brick's image and its drafts.
func (d directory) destroy(brick uuid.UUID) error {
	names, err := d.cache.namesOf(d, brick)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := destroyFile(filepath.Join(d.Name(), name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// destroyFile unlinks a file and frees its blocks at once. A mere unlink
// leaves that for later on XFS, and wherever a program has the file open.
func destroyFile(path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return fmt.Errorf("remove the image: %w", err)
	}
	defer f.Close()
	if err := os.Remove(path); err != nil {
		return fmt.Errorf("remove the image: %w", err)
	}
	crash.Point("unlinked the image")
	var st unix.Stat_t
	if err := unix.Fstat(int(f.Fd()), &st); err != nil {
		return fmt.Errorf("stat %s: %w", path, err)
	}
	if st.Nlink > 0 {
		return nil // Someone keeps the data under another name.
	}
	return f.Truncate(0)
}
