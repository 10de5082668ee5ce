// Package fake takes the place of disks in the simulated benchmark, and of records
// and reports in unit tests. Only a daemon built with the tag "simulated" has it.
package fake

import (
	"context"
	"errors"
	"os"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/brick/loop"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/glusterfs/brickroot"
	"github.com/bricklayer-storage/bricklayer/state"
)

// Provisioner implements storage.Provisioner with no device behind it. It keeps no data
// safe: a brick is a directory mounted on itself, and is made again whenever it is missing.
type Provisioner struct{}

var _ storage.Provisioner = Provisioner{}

// Check needs nothing.
func (Provisioner) Check() error { return nil }

// Prepare gives the device the size that was asked for.
func (Provisioner) Prepare(_ context.Context, dev state.Device, _ []state.Device) (state.Device, error) {
	dev.Total, dev.ExtentSize = dev.Limit, loop.ExtentSize
	return dev, nil
}

// Measure is Prepare.
func (p Provisioner) Measure(ctx context.Context, dev state.Device, others []state.Device) (state.Device, error) {
	return p.Prepare(ctx, dev, others)
}

// Identify always refuses.
func (Provisioner) Identify(context.Context, string) (uuid.UUID, error) {
	return uuid.Nil, storage.Errorf(storage.ErrRefused, "a stand-in device carries no id")
}

// Release has no label to remove.
func (Provisioner) Release(context.Context, state.Device) error { return nil }

// Provision leaves all to Mount.
func (Provisioner) Provision(context.Context, state.Device, state.Brick) error { return nil }

// Mount also makes the root of a brick that is recorded as provisioned, since
// the benchmark fills the store with such records.
func (Provisioner) Mount(_ context.Context, _ state.Device, b state.Brick) error {
	point := storage.MountPoint(b)
	if mounted, err := storage.MountedAt(point); err != nil || mounted.Device != 0 {
		return err
	}
	if err := os.MkdirAll(point, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(point, point, "", unix.MS_BIND, ""); err != nil || !b.Provisioned {
		return err
	}
	return brickroot.Prepare(b.Path, b.VolumeID)
}

// Grow has no file system to grow.
func (Provisioner) Grow(context.Context, state.Device, state.Brick) error { return nil }

// Remove deletes the brick's directory.
func (Provisioner) Remove(_ context.Context, _ state.Device, b state.Brick) error {
	point := storage.MountPoint(b)
	if err := unix.Unmount(point, 0); err != nil && !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOENT) {
		return err
	}
	return os.RemoveAll(point)
}

// List finds nothing, so no storage is ever unexplained.
func (Provisioner) List(context.Context, state.Device) ([]storage.Item, error) { return nil, nil }
