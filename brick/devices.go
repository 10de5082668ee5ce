package brick

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"
	"golang.org/x/sync/semaphore"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// devices labels this peer's devices and compares them with the records.
type devices struct {
	local        status.Local
	provisioners map[state.Provisioner]storage.Provisioner
	// labelling is held while a label is put on or taken off, and while a
	// directory is taken for an explicit brick.
	labelling *semaphore.Weighted
	// logged holds the findings about devices and descriptions that are in the
	// log already.
	logged sync.Map
	// checks holds each device's *deviceCheck, by id.
	checks sync.Map
	// sizes holds, by device id, the size that was last seen at its path and dealt with.
	sizes sync.Map
}

func newDevices(local status.Local) *devices {
	paths := func() []string {
		var found []string
		for _, dev := range local.Store.Snapshot().DevicesOf(local.Self) {
			if dev.Provisioner == state.Loop {
				found = append(found, dev.Path)
			}
		}
		return found
	}
	return &devices{local: local, labelling: semaphore.NewWeighted(1), provisioners: newProvisioners(paths)}
}

func (d *devices) provisioner(dev state.Device) (storage.Provisioner, error) {
	p, ok := d.provisioners[dev.Provisioner]
	if !ok {
		return nil, storage.Errorf(storage.ErrRefused, "this peer has no provisioner %q; use %s or %s", dev.Provisioner, state.Loop, state.LVM)
	}
	return p, nil
}

func (d *devices) provisionerOf(r status.Record) (storage.Provisioner, error) {
	if r.Device.ID == uuid.Nil {
		return nil, fmt.Errorf("the brick's device %s has no record", r.RootDevice)
	}
	return d.provisioner(r.Device)
}

func (d *devices) prepare(ctx context.Context, dev state.Device) (state.Device, error) {
	p, err := d.provisioner(dev)
	if err != nil {
		return dev, err
	}
	if err := p.Check(); err != nil {
		return dev, storage.Errorf(storage.ErrRefused, "%w", err)
	}
	if err := d.labelling.Acquire(ctx, 1); err != nil {
		return dev, err
	}
	defer d.labelling.Release(1)
	snap, err := d.local.Store.Sync(ctx)
	if err != nil {
		return dev, err
	}
	prepared, err := p.Prepare(ctx, dev, othersOf(snap, dev))
	if err != nil {
		return dev, err
	}
	if prepared.Surveyed = snap.Pool().Generation; snap.Format() < 2 {
		prepared.Measured = 0
	}
	return prepared, nil
}

// othersOf lists the devices that dev could overlap.
func othersOf(snap *store.Snapshot, dev state.Device) []state.Device {
	return slices.DeleteFunc(snap.Devices(), func(other state.Device) bool {
		// A directory, unlike a disk, is easily within reach of several peers.
		return other.ID == dev.ID || (other.PeerID != dev.PeerID && dev.Provisioner != state.Loop)
	})
}

func (d *devices) release(ctx context.Context, dev state.Device) error {
	p, err := d.provisioner(dev)
	if err != nil {
		return err
	}
	if dev.Preparing && p.Check() != nil {
		return nil // Adding it was refused for the same lack, before any label.
	}
	if err := d.labelling.Acquire(ctx, 1); err != nil {
		return err
	}
	defer d.labelling.Release(1)
	return p.Release(ctx, dev)
}

func (d *devices) scanInBackground(ctx context.Context, id uuid.UUID) time.Duration {
	snap := d.local.Store.Snapshot()
	dev, ok := snap.Device(d.local.Self, id)
	if !ok || dev.Preparing {
		return 0
	}
	err := d.scan(ctx, id)
	if err == nil || ctx.Err() != nil {
		return 0
	}
	d.recheck(ctx, dev)
	if d.isNews(err.Error()) {
		d.local.Log.WithError(err).Warn("cannot compare a device with the records")
	}
	return controller.DefaultBackoff().Max
}

func (d *devices) isNews(finding any) bool {
	_, seen := d.logged.LoadOrStore(finding, true)
	return !seen
}

// scan records how much of a device's storage no record explains. It writes
// only if that has changed, or was last found in another generation.
func (d *devices) scan(ctx context.Context, id uuid.UUID) error {
	dev, ok := d.local.Store.Snapshot().Device(d.local.Self, id)
	if !ok {
		return fmt.Errorf("device %s has no record", id)
	}
	strays, err := d.strays(ctx, dev)
	if err != nil {
		return fmt.Errorf("survey %s: %w", dev.Path, err)
	}
	var size uint64
	for _, item := range strays {
		size += item.Size
		if d.isNews(item.BrickID) {
			d.local.Log.WithFields(logrus.Fields{"device": dev.Path, "brick": item.BrickID, "bytes": item.Size}).
				Warn("no record explains this brick storage: it is left alone, and counts against free space")
		}
	}
	_, err = d.local.Store.Update(ctx, func(c *store.Change) error {
		generation := c.Pool().Generation
		if dev, ok := c.Device(d.local.Self, id); ok && (dev.Unexplained != size || dev.Surveyed != generation) {
			dev.Unexplained, dev.Surveyed = size, generation
			c.Put(dev)
		}
		return nil
	})
	return err
}

// strays finds the storage on a device that has no record.
//
// A brick has a record from before its storage is made until after that is
// destroyed. So storage is a stray if it is listed both before and after a
// view that lacks it; one list alone could catch a brick coming or going.
func (d *devices) strays(ctx context.Context, dev state.Device) ([]storage.Item, error) {
	p, err := d.provisioner(dev)
	if err != nil {
		return nil, err
	}
	before, err := p.List(ctx, dev)
	if err != nil {
		return nil, err
	}
	snap, err := d.local.Store.Sync(ctx)
	if err != nil {
		return nil, err
	}
	suspects := map[uuid.UUID]bool{}
	for _, item := range before {
		if status.RecordOf(snap, state.BrickRef{ID: item.BrickID, PeerID: dev.PeerID}).DeviceID != dev.ID {
			suspects[item.BrickID] = true
		}
	}
	if len(suspects) == 0 {
		return nil, nil
	}
	after, err := p.List(ctx, dev)
	return slices.DeleteFunc(after, func(item storage.Item) bool { return !suspects[item.BrickID] }), err
}
