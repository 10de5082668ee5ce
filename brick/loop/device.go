package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/state"
)

const (
	// minMargin is the least that is left to the file system that holds the
	// images, for its own records.
	minMargin = 64 * storage.MiB
	// A file of largeFile bytes shows that a directory has another use.
	largeFile = 16 << 20
)

func refuse(format string, args ...any) error {
	return storage.Errorf(storage.ErrRefused, format, args...)
}

// Prepare labels a directory. Its total is dev.Limit, or else what its file
// system has available less a margin. Only a sparse device's limit may exceed that.
func (*Provisioner) Prepare(_ context.Context, dev state.Device, others []state.Device) (state.Device, error) {
	if !filepath.IsAbs(dev.Path) {
		return dev, refuse("device path %q is not absolute; give it from /", dev.Path)
	}
	dir, err := openDirectory(dev.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return dev, refuse("%s does not exist; make the directory first", dev.Path)
	case errors.Is(err, unix.ENOTDIR):
		return dev, refuse("%s is not a directory; the loop provisioner takes a directory, and lvm a block device", dev.Path)
	case err != nil:
		return dev, refuse("%w; give a directory that the daemon can use", err)
	}
	defer dir.Close()

	prepared := dev
	prepared.ExtentSize, prepared.VgName = ExtentSize, ""
	err = dir.locked(func() error {
		l, err := readLabel(dev.Path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return refuse("%w", err)
		}
		labelled := l.DeviceID == dev.ID
		if labelled && dev.Total != 0 {
			return nil
		}
		room, err := measure(dev, l, others)
		if err != nil {
			return err
		}
		if prepared.Total, err = room.total(dev); err != nil {
			return err
		}
		prepared.Measured = room.capacity
		if !labelled {
			if err := checkUnused(dev.Path); err != nil {
				return err
			}
			if err := checkReserves(dev.Path); err != nil {
				return err
			}
		}
		return dir.writeLabel(dev)
	})
	if err != nil {
		return dev, err
	}
	return prepared, nil
}

// Measure works the total out as Prepare does. What the device's own images
// take counts as available.
func (p *Provisioner) Measure(_ context.Context, dev state.Device, others []state.Device) (state.Device, error) {
	dir, err := p.open(dev)
	if err != nil {
		return dev, err
	}
	defer dir.Close()
	found := dev
	found.Path = dir.Name()
	// Where paths were swapped, another device's leads here.
	others = slices.Clone(others)
	for i, other := range others {
		if other.PeerID == dev.PeerID && other.Path == found.Path {
			others[i].Path = dev.Path
		}
	}
	room, err := measure(found, label{}, others)
	if err != nil {
		return dev, err
	}
	if found.Total, err = room.total(found); err != nil {
		return dev, err
	}
	dev.Total, dev.Measured = found.Total, room.capacity
	return dev, nil
}

// room is what is known of the file system under a device.
type room struct {
	capacity uint64
	// available includes what the device's own images take.
	available uint64
	// neighbour is the path of another device on the file system, if any, and
	// promised is what all such devices have yet to take from it.
	neighbour string
	promised  uint64
	// rival is set if one of them has no size, and so takes what is left.
	rival bool
}

func (r room) total(dev state.Device) (uint64, error) {
	usable := r.available - min(r.available, max(r.available/100, minMargin)+r.promised)
	usable -= usable % ExtentSize
	shared := ""
	if r.neighbour != "" {
		shared = fmt.Sprintf(" (%s of its file system is promised to %s and any other device there: add each with a size)",
			humanize.IBytes(r.promised), r.neighbour)
	}
	switch {
	case r.neighbour != "" && dev.Limit == 0 && (dev.Total == 0 || r.rival):
		return 0, refuse("%s is on the same file system as device %s, so both would count the same bytes; give each a size",
			dev.Path, r.neighbour)
	case dev.Limit != 0 && dev.Limit < MinSize:
		return 0, refuse("size %s is less than the smallest brick; give at least %s", humanize.IBytes(dev.Limit), humanize.IBytes(MinSize))
	case dev.Sparse && dev.Limit > MaxSize:
		return 0, refuse("size %s is more than a sparse device may have; give at most %s", humanize.IBytes(dev.Limit), humanize.IBytes(MaxSize))
	case usable < MinSize:
		return 0, refuse("%s has %s to spare%s, and the smallest brick takes %s; free some space or use another disk",
			dev.Path, humanize.IBytes(usable), shared, humanize.IBytes(MinSize))
	case dev.Limit == 0:
		return usable, nil
	case !dev.Sparse && dev.Limit-dev.Limit%ExtentSize > usable:
		return 0, refuse("size %s is more than %s has to spare%s; give at most %d bytes (%s)",
			humanize.IBytes(dev.Limit), dev.Path, shared, usable, humanize.IBytes(usable))
	}
	return dev.Limit - dev.Limit%ExtentSize, nil
}

// measure refuses a directory, which carries l, if it overlaps another device.
func measure(dev state.Device, l label, others []state.Device) (room, error) {
	info, err := os.Stat(dev.Path)
	if err != nil {
		return room{}, fmt.Errorf("measure the device: %w", err)
	}
	// An image that is made or removed meanwhile must not count twice.
	before, errBefore := occupied(dev.Path)
	usage, err := storage.Usage(dev.Path)
	after, errAfter := occupied(dev.Path)
	if err := cmp.Or(errBefore, err, errAfter); err != nil {
		return room{}, err
	}
	r := room{capacity: usage.Capacity, available: usage.Free + min(before, after)}
	for _, other := range others {
		if other.ID == dev.ID || other.Provisioner != state.Loop {
			continue
		}
		if other.PeerID != dev.PeerID {
			if l.DeviceID == other.ID {
				return room{}, refuse("%s is already a device of peer %s; give each peer a directory of its own", dev.Path, other.PeerID)
			}
			continue // Its path means nothing on this host.
		}
		if l.DeviceID == other.ID {
			return room{}, refuse("%s is already a device, added as %s; use that one", dev.Path, other.Path)
		}
		otherInfo, err := os.Stat(other.Path)
		if err != nil {
			continue // A device that is away shares nothing with this one.
		}
		if os.SameFile(info, otherInfo) {
			return room{}, refuse("%s is the directory of device %s; remove that device first, or use another directory", dev.Path, other.Path)
		}
		if within(dev.Path, otherInfo) || within(other.Path, info) {
			return room{}, refuse("%s and device %s lie one inside the other; use a directory apart from it", dev.Path, other.Path)
		}
		if theirs, err := storage.Usage(other.Path); err != nil || theirs.Device != usage.Device {
			continue
		}
		r.neighbour, r.rival = other.Path, r.rival || other.Limit == 0
		if other.Sparse {
			continue // Nothing is promised to it.
		}
		used, err := occupied(other.Path)
		if err != nil {
			return room{}, err
		}
		size := other.Total
		if other.Preparing {
			size = min(other.Limit, r.available)
		}
		r.promised += size - min(size, used)
	}
	return r, nil
}

// within reports whether outer is one of the directories above path.
func within(path string, outer fs.FileInfo) bool {
	path, err := filepath.EvalSymlinks(path)
	for err == nil && path != filepath.Dir(path) {
		path = filepath.Dir(path)
		if info, err := os.Stat(path); err == nil && os.SameFile(info, outer) {
			return true
		}
	}
	return false
}

// checkUnused refuses a directory that holds images or any large file.
func checkUnused(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return fmt.Errorf("examine the directory: %w", err)
	}
	for _, entry := range entries {
		if _, _, ok := parseName(entry.Name()); ok {
			return refuse("%s holds brick images of another device, such as %s; if no pool uses them now, "+
				"add it with reuse (--reuse) to keep them, or else use another directory", dir, entry.Name())
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && info.Size() >= largeFile {
			return refuse("%s holds other data, such as %s (%s); make a directory for the device alone",
				dir, entry.Name(), humanize.IBytes(uint64(info.Size())))
		}
	}
	return nil
}

// checkReserves refuses a directory in which space cannot be allocated ahead.
func checkReserves(dir string) error {
	f, err := os.CreateTemp(dir, ".probe")
	if err != nil {
		return refuse("cannot write in %s: %w; give a writable directory", dir, errors.Unwrap(err))
	}
	defer f.Close()
	if err = allocate(f, 0, 4096); err != nil {
		err = refuse("%w; give a directory on XFS, ext4 or btrfs", err)
	}
	return errors.Join(err, destroyFile(f.Name()))
}

// Release removes the label, and leaves the directory.
func (p *Provisioner) Release(_ context.Context, dev state.Device) error {
	dir, err := p.open(dev)
	if errors.Is(err, errElsewhere) {
		return nil
	}
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.locked(func() error {
		items, err := listImages(dir.Name())
		if err != nil {
			return err
		}
		if len(items) > 0 {
			return refuse("device %s still holds the image of brick %s (%d in all); they must be removed first",
				dir.Name(), items[0].BrickID, len(items))
		}
		if err := os.Remove(filepath.Join(dir.Name(), labelName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("remove the label: %w", err)
		}
		p.forget(dev.ID)
		return dir.Sync()
	})
}
