package brick

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/internal/size"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// sizeInterval spaces the looks at the size under each device. The kernel
// announces no growth of a file system.
const sizeInterval = 5 * time.Second

func (m *Manager) watchDeviceSizes(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wake.UntilBeat(sizeInterval)):
		}
		snap := m.local.Store.Snapshot()
		for _, dev := range snap.DevicesOf(m.local.Self) {
			if dev.Limit == 0 && !dev.Preparing && snap.Format() >= 2 {
				m.growths.WakeIdle(dev.ID)
			}
		}
	}
}

// noticeGrowth runs no program and writes nothing while the size at a device's
// path stays as it was.
func (d *devices) noticeGrowth(ctx context.Context, id uuid.UUID) time.Duration {
	dev, ok := d.local.Store.Snapshot().Device(d.local.Self, id)
	if !ok {
		return 0
	}
	// Disks can swap names, so this is only a sign that the device may have grown.
	seen, _ := storage.SizeAt(dev.Path)
	if last, _ := d.sizes.Load(id); seen == dev.Measured || last == [2]uint64{seen, dev.Measured} {
		return 0
	}
	now, err := d.remeasure(ctx, dev, func(recorded, measured state.Device) (state.Device, error) {
		return grown(recorded, measured), nil
	})
	if err != nil {
		if ctx.Err() == nil && d.isNews(err.Error()) {
			d.local.Log.WithError(err).Warn("cannot tell whether a device has grown")
		}
		return sweepInterval
	}
	d.sizes.Store(id, [2]uint64{seen, now.Measured})
	if now.Total > dev.Total {
		d.local.Log.WithFields(logrus.Fields{"device": dev.Path, "bytes": now.Total}).Info("a device has grown")
	}
	return 0
}

// grown raises an uncapped total if the disk or file system itself is larger.
// Room that other files have left may be theirs again soon.
func grown(recorded, measured state.Device) state.Device {
	if recorded.Limit == 0 && measured.Measured > recorded.Measured {
		recorded.Total, recorded.Measured = max(recorded.Total, measured.Total), measured.Measured
	}
	return recorded
}

// ResizeDevice records dev.Limit for a device of this peer, with the total that
// it gives. An error of class storage.ErrRefused has changed no record.
func (m *Manager) ResizeDevice(ctx context.Context, dev state.Device) (state.Device, error) {
	return m.devices.remeasure(ctx, dev, resized)
}

func resized(recorded, measured state.Device) (state.Device, error) {
	if taken := recorded.Claimed + recorded.Unexplained; measured.Total < taken {
		return recorded, storage.Errorf(storage.ErrRefused, "its bricks take %s, which is more than a total of %s; give at least %d bytes, or first delete or move bricks",
			size.Format(taken), size.Format(measured.Total), taken)
	}
	recorded.Limit, recorded.Total, recorded.Measured = measured.Limit, measured.Total, measured.Measured
	return recorded, nil
}

// remeasure commits what decide makes of a device's record and its measure.
func (d *devices) remeasure(ctx context.Context, dev state.Device, decide func(recorded, measured state.Device) (state.Device, error)) (state.Device, error) {
	p, err := d.provisioner(dev)
	if err != nil {
		return dev, err
	}
	// Directories on one file system must not be promised the same bytes.
	if dev.Provisioner == state.Loop {
		if err := d.labelling.Acquire(ctx, 1); err != nil {
			return dev, err
		}
		defer d.labelling.Release(1)
	}
	snap, err := d.local.Store.Sync(ctx)
	if err != nil {
		return dev, err
	}
	measured, err := p.Measure(ctx, dev, othersOf(snap, dev))
	if err != nil {
		return dev, err
	}
	_, err = d.local.Store.Update(ctx, func(c *store.Change) (err error) {
		recorded, ok := c.Device(d.local.Self, measured.ID)
		if !ok || recorded.Preparing {
			return storage.Errorf(storage.ErrRefused, "device %s was removed meanwhile", measured.Path)
		}
		if dev, err = decide(recorded, measured); err == nil && dev != recorded {
			c.Put(dev)
		}
		return err
	})
	return dev, err
}
