package brick

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/bricklayer-storage/bricklayer/brick/disk"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/glusterfs/brickroot"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
)

// provision makes the storage and the brick's root, and only then records
// that. It keeps what is there already: after a restore of the store, a brick
// that is recorded as not provisioned may hold data. If the brick was dropped
// meanwhile, its removal record has the storage destroyed.
func (m *Manager) provision(ctx context.Context, r status.Record) error {
	if r.Explicit {
		return m.takeDirectory(ctx, r.Brick)
	}
	p, err := m.Devices.ProvisionerOf(r)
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
	if err := m.local.Amend(ctx, r.ID, func(b *state.Brick) { b.Provisioned, b.FSType = true, fsType }); err != nil {
		return fmt.Errorf("record that the brick is provisioned: %w", err)
	}
	m.local.LogFor(r.ID, r.VolumeName).WithField("device", r.Device.Path).Info("provisioned a brick")
	return nil
}

// mount makes sure that the brick's own storage, with its root, is in place.
func (m *Manager) mount(ctx context.Context, r status.Record) error {
	if r.Explicit {
		return disk.VerifyDirectory(r.Brick)
	}
	p, err := m.Devices.ProvisionerOf(r)
	if err != nil {
		return err
	}
	if err = p.Mount(ctx, r.Device, r.Brick); err == nil {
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
