// Package loop keeps each brick in an image file, mounted through a loop
// device. A device is a directory that holds a label and the images.
//
// Unless its device is sparse, an image is allocated in full, so that a brick
// never meets a full disk before it is full itself. It is formatted under a
// temporary name and then renamed: a file named ID.img is finished, and is
// never formatted again.
package loop

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/internal/crash"
	"github.com/bricklayer-storage/bricklayer/state"
)

// Provisioner implements storage.Provisioner. Its zero value is ready to use.
type Provisioner struct {
	// Paths, if set, lists the paths of the peer's loop devices. A device that
	// is not at its own path is looked for at those, by its label.
	Paths func() []string
	// caches maps a device's id to its *imageCache.
	caches sync.Map
}

var _ storage.Provisioner = (*Provisioner)(nil)

// Check looks for the file system programs and the kernel's loop driver.
func (*Provisioner) Check() error {
	if err := storage.CheckFilesystems(); err != nil {
		return err
	}
	control, err := openControl()
	if err != nil {
		return fmt.Errorf("loop devices are not available: %w; run as root, and load the driver with modprobe loop (Debian package kmod)", err)
	}
	return control.Close()
}

// Provision makes the brick's image. After an error no part of it is left.
func (p *Provisioner) Provision(ctx context.Context, dev state.Device, b state.Brick) error {
	dir, err := p.open(dev)
	if err != nil {
		return err
	}
	defer dir.Close()

	switch _, err := dir.image(b.ID); {
	case err == nil:
		// An earlier call may have died between its rename and its sync.
		return dir.Sync()
	case b.Provisioned || !errors.Is(err, storage.ErrMissing):
		return err
	}
	if err := dir.destroy(b.ID); err != nil {
		return err
	}
	draft, err := dir.draft(b.ID, b.Size, dev.Total)
	if err != nil {
		return err
	}
	defer draft.Close()
	crash.Point("made a draft")
	if err := finish(ctx, draft, b, dev.Sparse, dir.imagePath(b.ID)); err != nil {
		return errors.Join(err, destroyFile(draft.Name()))
	}
	return dir.Sync()
}

// Mount mounts the brick's image. Unless the device is sparse, it allocates
// again any holes that a trim has punched in it.
func (p *Provisioner) Mount(ctx context.Context, dev state.Device, b state.Brick) error {
	dir, err := p.open(dev)
	if err != nil {
		return err
	}
	defer dir.Close()
	point := storage.MountPoint(b)
	img, mounted, err := dir.imageAt(b.ID, point)
	if err != nil {
		return err
	}
	if !dev.Sparse {
		if err := img.refill(); err != nil {
			return err
		}
	}
	if mounted.Failed {
		if err := storage.Unmount(ctx, point); err != nil {
			return fmt.Errorf("the file system has shut down after an I/O error: %w", err)
		}
	} else if mounted.Device != 0 {
		return storage.Restrict(point)
	}

	node, err := attach(ctx, img)
	if err != nil {
		return err
	}
	// Unless the mount holds the loop device by then, this detaches it.
	defer node.Close()
	return storage.Mount(node.Name(), point)
}

// Grow enlarges the image, the loop device and the file system, in that order.
func (p *Provisioner) Grow(ctx context.Context, dev state.Device, b state.Brick) error {
	dir, err := p.open(dev)
	if err != nil {
		return err
	}
	defer dir.Close()
	point := storage.MountPoint(b)
	img, mounted, err := dir.imageAt(b.ID, point)
	if err != nil {
		return err
	}
	if mounted.Device == 0 {
		return fmt.Errorf("grow %s: it is not mounted", point)
	}
	if img.size < b.Size {
		if err := dir.extend(img, b.Size, dev); err != nil {
			return err
		}
	}
	node, err := openLoop(mounted.Device)
	if err != nil {
		return err
	}
	defer node.Close()
	if err := stretch(node, b.Size); err != nil {
		return err
	}
	crash.Point("stretched the loop device")
	return storage.GrowFilesystem(ctx, node.Name(), point, b.FSType, b.Size)
}

// Remove destroys the brick's image. One that a loop device still holds stays
// in place, and so counted, since unlinking it would free nothing.
func (p *Provisioner) Remove(ctx context.Context, dev state.Device, b state.Brick) error {
	dir, err := p.open(dev)
	if err != nil {
		return err
	}
	defer dir.Close()
	img, err := dir.image(b.ID)
	if err != nil && !errors.Is(err, storage.ErrMissing) {
		return err
	}
	point := storage.MountPoint(b)
	for {
		mounted, err := mountedFrom(point, img.backsOrBacked)
		if err != nil {
			return err
		}
		if mounted.Device == 0 {
			break
		}
		if err := storage.Unmount(ctx, point); err != nil {
			return err
		}
	}
	// This comes first because it also drops the copies of the mount that
	// other mount namespaces inherited.
	if err := storage.RemoveMountPoint(point); err != nil {
		return err
	}
	if !img.idle() {
		if err := detach(ctx, img); err != nil {
			return err
		}
	}
	crash.Point("detached the image")
	if err := dir.destroy(b.ID); err != nil {
		return err
	}
	return dir.Sync()
}

// List returns the device's images, in order of brick id.
func (p *Provisioner) List(_ context.Context, dev state.Device) ([]storage.Item, error) {
	dir, err := p.open(dev)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return listImages(dir.Name())
}

// imageAt finds a brick's image and its mount at point, if it has one. It
// fails if something else is mounted there.
func (d directory) imageAt(brick uuid.UUID, point string) (image, storage.Mounted, error) {
	img, err := d.image(brick)
	if err != nil {
		return img, storage.Mounted{}, err
	}
	mounted, err := mountedFrom(point, img.backs)
	return img, mounted, err
}

// mountedFrom tells what is mounted at point, and fails unless that is
// nothing or a loop device whose backing file ours accepts.
func mountedFrom(point string, ours func(backing) bool) (storage.Mounted, error) {
	mounted, err := storage.MountedAt(point)
	if err != nil || mounted.Device == 0 {
		return mounted, err
	}
	node, file, err := inspect(mounted.Device)
	if errors.Is(err, fs.ErrNotExist) {
		return mounted, storage.Foreign(point, mounted)
	}
	if err != nil {
		return mounted, err
	}
	defer node.Close()
	if !ours(file) {
		return mounted, storage.Foreign(point, mounted)
	}
	return mounted, nil
}

// finish turns a draft into the image at path.
func finish(ctx context.Context, draft *os.File, b state.Brick, sparse bool, path string) error {
	if !sparse {
		if err := allocate(draft, 0, b.Size); err != nil {
			return err
		}
	}
	if err := storage.Format(ctx, draft.Name(), b.Size); err != nil {
		return err
	}
	if err := draft.Sync(); err != nil {
		return fmt.Errorf("flush the image: %w", err)
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return fmt.Errorf("put the image in place: %w", err)
	}
	crash.Point("renamed the image")
	return nil
}
