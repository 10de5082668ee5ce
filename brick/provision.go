package brick

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/disk"
	"github.com/bricklayer-storage/bricklayer/brick/explicit"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/glusterfs/brickroot"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
)

// brickStorage makes, mounts, grows and destroys the bricks' storage.
type brickStorage struct {
	local       status.Local
	devices     devices
	directories *Directories
}

// provision makes the storage and the brick's root, and only then records
// that. It keeps what is there already: after a restore of the store, a brick
// that is recorded as not provisioned may hold data. If the brick was dropped
// meanwhile, its removal record has the storage destroyed.
func (s *brickStorage) provision(ctx context.Context, r status.Record) error {
	if r.Explicit {
		return s.directories.take(ctx, r.Brick)
	}
	p, err := s.devices.ProvisionerOf(r)
	if err != nil {
		return err
	}
	if err := p.Provision(ctx, r.Device, r.Brick); err != nil {
		return fmt.Errorf("provision on %s: %w", r.Device.Path, err)
	}
	if err := p.Mount(ctx, r.Device, r.Brick); err != nil {
		return err
	}
	if err := brickroot.Prepare(r.Path, r.VolumeID); err != nil {
		return err
	}
	// A brick that was planned as ext4 is made as XFS, unless it was there already.
	fsType, err := storage.TypeAt(storage.MountPoint(r.Brick))
	if err != nil {
		return err
	}
	if err := s.local.Amend(ctx, r.ID, func(b *state.Brick) { b.Provisioned, b.FSType = true, fsType }); err != nil {
		return fmt.Errorf("record that the brick is provisioned: %w", err)
	}
	s.local.LogFor(r.ID, r.VolumeName).WithField("device", r.Device.Path).Info("provisioned a brick")
	return nil
}

// mount makes sure that the brick's own storage, with its root, is in place.
func (s *brickStorage) mount(ctx context.Context, r status.Record) error {
	if r.Explicit {
		return disk.VerifyDirectory(r.Brick)
	}
	p, err := s.devices.ProvisionerOf(r)
	if err != nil {
		return err
	}
	err = p.Mount(ctx, r.Device, r.Brick)
	if err == nil {
		err = brickroot.Verify(r.Path, r.VolumeID)
	}
	if errors.Is(err, brickroot.ErrMissing) && holdsFiles(r.Path) {
		// Storage that is lost is destroyed as soon as it is replaced.
		return fmt.Errorf("%w; its files may be intact, so set its %s again, or replace the brick", err, ondisk.VolumeIDAttribute)
	}
	if errors.Is(err, storage.ErrMissing) || errors.Is(err, brickroot.ErrMissing) {
		return storage.Errorf(status.ErrStorageLost, "%w; it is not made again, since it held data: put it back or replace the brick", err)
	}
	return err
}

// holdsFiles reports false only for a directory that is absent or empty.
func holdsFiles(dir string) bool {
	entries, err := os.ReadDir(dir)
	return len(entries) > 0 || (err != nil && !errors.Is(err, fs.ErrNotExist))
}

// growthPause spaces the tries at a growth that came too soon after the last.
const growthPause = 2 * time.Second

// grow brings a mounted brick up to its recorded size. It never stops a brick:
// one that can grow only while unmounted waits for a pass in which it is idle.
func (s *brickStorage) grow(ctx context.Context, r status.Record, idle bool) error {
	p, err := s.devices.ProvisionerOf(r)
	if err != nil {
		return err
	}
	err = p.Grow(ctx, r.Device, r.Brick)
	if errors.Is(err, storage.ErrMustUnmount) && idle {
		s.local.Table.Update(r.ID, func(known *status.Brick) { known.Mounted = false })
		err = storage.GrowUnmounted(ctx, storage.MountPoint(r.Brick), r.Size)
		if err == nil {
			err = p.Grow(ctx, r.Device, r.Brick) // It finds nothing left to do, or says so.
		}
	}
	if err != nil {
		return err
	}
	// Another expansion may have raised the size meanwhile.
	if err := s.local.Amend(ctx, r.ID, func(b *state.Brick) { b.Growing = b.Size > r.Size }); err != nil {
		return fmt.Errorf("record that the brick has grown: %w", err)
	}
	s.local.LogFor(r.ID, r.VolumeName).WithField("bytes", r.Size).Info("grew a brick")
	return nil
}

// discard destroys a dropped brick's storage. The directory of an explicit
// brick stays, and keeps its volume id unless no client ever used it.
func (s *brickStorage) discard(ctx context.Context, r status.Record) error {
	switch {
	case r.Explicit && r.Undone:
		return explicit.Undo(r.Brick)
	case r.Explicit:
		releaseDirectory(r.Brick)
		return nil
	case r.Device.ID == uuid.Nil:
		return letGo(ctx, r.Brick)
	}
	p, err := s.devices.ProvisionerOf(r)
	if err != nil {
		return err
	}
	return p.Remove(ctx, r.Device, r.Brick)
}

// letGo unmounts a dropped brick of a device that was given up.
func letGo(ctx context.Context, b state.Brick) error {
	point := storage.MountPoint(b)
	if mounted, err := storage.MountedAt(point); err != nil {
		return err
	} else if mounted.Device != 0 {
		if err := storage.Unmount(ctx, point); err != nil {
			return err
		}
	}
	return storage.RemoveMountPoint(point)
}
