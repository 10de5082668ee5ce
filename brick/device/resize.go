package device

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/internal/size"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

const (
	// sizeInterval spaces the looks at the size under each device. The kernel
	// announces no growth of a file system.
	sizeInterval = 5 * time.Second
	// measureRetry is the pause after a failure to measure a device.
	measureRetry = 2 * time.Minute
)

// watchSizes is the source of growths. It leaves a device alone that waits out a failure.
func (d *Manager) watchSizes(ctx context.Context, growths *status.Controller) {
	for wake.After(ctx, wake.UntilBeat(sizeInterval)) {
		snap := d.local.Store.Snapshot()
		for _, dev := range snap.DevicesOf(d.local.Self) {
			if dev.Limit == 0 && !dev.Preparing && snap.Format() >= 2 {
				growths.WakeIdle(dev.ID)
			}
		}
	}
}

// noticeGrowth runs no program and writes nothing while the size at a device's
// path stays as it was.
func (d *Manager) noticeGrowth(ctx context.Context, id uuid.UUID) time.Duration {
	dev, ok := d.local.Store.Snapshot().Device(d.local.Self, id)
	if !ok {
		return 0
	}
	// Disks can swap names, so this is only a sign that the device may have grown.
	seen, _ := storage.SizeAt(dev.Path)
	last := d.memoryOf(id)
	if seen == dev.Measured || (last.size == seen && last.measured == dev.Measured) {
		return 0
	}
	now, err := d.remeasure(ctx, dev, func(recorded, measured state.Device) (state.Device, error) {
		return grown(recorded, measured), nil
	})
	if err != nil {
		if ctx.Err() == nil && last.growthFailure.IsNew(err) {
			d.local.Log.WithError(err).Warn("cannot tell whether a device has grown")
		}
		return measureRetry
	}
	last.size, last.measured = seen, now.Measured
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

// Resize records dev.Limit for a device of this peer, with the total that
// it gives. An error of class storage.ErrRefused has changed no record.
func (d *Manager) Resize(ctx context.Context, dev state.Device) (state.Device, error) {
	return d.remeasure(ctx, dev, resized)
}

func resized(recorded, measured state.Device) (state.Device, error) {
	if taken := recorded.Claimed + recorded.Unexplained; measured.Total < taken {
		return recorded, storage.Errorf(storage.ErrRefused,
			"its bricks take %s, which is more than a total of %s; give at least %d bytes, or first delete or move bricks",
			size.Format(taken), size.Format(measured.Total), taken)
	}
	recorded.Limit, recorded.Total, recorded.Measured = measured.Limit, measured.Total, measured.Measured
	return recorded, nil
}

// remeasure commits what decide makes of a device's record and its measure.
func (d *Manager) remeasure(
	ctx context.Context, dev state.Device, decide func(recorded, measured state.Device) (state.Device, error),
) (state.Device, error) {
	p, err := d.Provisioner(dev)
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
		dev, err = decide(recorded, measured)
		if err == nil && dev != recorded {
			c.Put(dev)
		}
		return err
	})
	return dev, err
}
