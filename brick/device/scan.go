package device

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// toScan lists the peer's devices that changed records call a scan of.
func toScan(self uuid.UUID, snap *store.Snapshot, events []store.Event) (ids []uuid.UUID) {
	for _, event := range events {
		switch r := event.Record().(type) {
		case state.Device:
			old, known := event.Old.(state.Device)
			if r.PeerID == self && (!known || old.Preparing || r.Unexplained < old.Unexplained || r.Surveyed != snap.Pool().Generation) {
				ids = append(ids, r.ID)
			}
		case state.Pool:
			if old, _ := event.Old.(state.Pool); old.Generation != r.Generation {
				for _, dev := range snap.DevicesOf(self) {
					ids = append(ids, dev.ID)
				}
			}
		}
	}
	return ids
}

// ScanAll has each device scanned again, behind all other work.
func (d *Manager) ScanAll() {
	for _, dev := range d.local.Store.Snapshot().DevicesOf(d.local.Self) {
		d.scans.WakeIdle(dev.ID)
	}
}

func (d *Manager) scanInBackground(ctx context.Context, id uuid.UUID) time.Duration {
	snap := d.local.Store.Snapshot()
	dev, ok := snap.Device(d.local.Self, id)
	if !ok || dev.Preparing {
		return 0
	}
	err := d.Scan(ctx, id)
	if err == nil || ctx.Err() != nil {
		return 0
	}
	d.recheck(ctx, dev)
	if d.memoryOf(id).scanFailure.IsNew(err) {
		d.local.Log.WithError(err).Warn("cannot compare a device with the records")
	}
	return controller.DefaultBackoff().Max
}

// Scan records how much of a device's storage no record explains. It writes
// only if that has changed, or was last found in another generation.
func (d *Manager) Scan(ctx context.Context, id uuid.UUID) error {
	dev, ok := d.local.Store.Snapshot().Device(d.local.Self, id)
	if !ok {
		return fmt.Errorf("device %s has no record", id)
	}
	strays, err := d.Strays(ctx, dev)
	if err != nil {
		return fmt.Errorf("survey %s: %w", dev.Path, err)
	}
	var size uint64
	for _, item := range strays {
		size += item.Size
		if _, logged := d.loggedStrays.LoadOrStore(item.BrickID, true); !logged {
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

// Strays finds the storage on a device that has no record.
//
// A brick has a record from before its storage is made until after that is
// destroyed. So storage is a stray if it is listed both before and after a
// view that lacks it; one list alone could catch a brick coming or going.
func (d *Manager) Strays(ctx context.Context, dev state.Device) ([]storage.Item, error) {
	p, err := d.Provisioner(dev)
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
