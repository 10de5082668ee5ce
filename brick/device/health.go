package device

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

const (
	// checkTimeout is how long a report waits for the checks of devices. One
	// that takes longer stands as it last did, until it has hung for hangLimit.
	checkTimeout = 250 * time.Millisecond
	hangLimit    = 15 * time.Second
)

// deviceCheck is the latest look at whether a device works.
type deviceCheck struct {
	mu      sync.Mutex
	failure error
	// done is nil unless a check is running, which began at began.
	done  chan struct{}
	began time.Time
}

// start joins a check that is running, so that a disk that hangs keeps one thread.
func (c *deviceCheck) start(check func() error) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.done == nil {
		c.done, c.began = make(chan struct{}), time.Now()
		go func() {
			err := check()
			c.mu.Lock()
			defer c.mu.Unlock()
			close(c.done)
			c.failure, c.done = err, nil
		}()
	}
	return c.done
}

func (c *deviceCheck) result(dev state.Device) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.done != nil && time.Since(c.began) > hangLimit {
		return fmt.Errorf("device %s has not answered for %s", dev.Path, hangLimit)
	}
	return c.failure
}

// recheck starts a check of the device, which ends with no caller.
func (d *Manager) recheck(ctx context.Context, dev state.Device) <-chan struct{} {
	return d.memoryOf(dev.ID).check.start(func() error { return d.check(context.WithoutCancel(ctx), dev) })
}

// check fails if no brick could be made on the device, whatever its size.
func (d *Manager) check(ctx context.Context, dev state.Device) error {
	p, err := d.Provisioner(dev)
	if err != nil {
		return err
	}
	if dev.Provisioner == state.Loop {
		if id, err := p.Identify(ctx, dev.Path); err == nil && id == dev.ID {
			if err := unix.Access(dev.Path, unix.W_OK); err != nil {
				return fmt.Errorf("device %s takes no writes: %w", dev.Path, err)
			}
			return nil
		}
	}
	// This also finds a device that has moved.
	_, err = p.List(ctx, dev)
	return err
}

// NoteFailed adds the devices that have failed to a report that has its
// Faults. If fresh, it first checks them. A check of LVM runs programs, so that
// is only for a device with a sign of trouble.
func (d *Manager) NoteFailed(ctx context.Context, report *wire.Report, fresh bool) {
	snap := d.local.Store.Snapshot()
	troubled := map[uuid.UUID]bool{}
	for id := range report.Faults {
		troubled[status.RecordOf(snap, d.local.Ref(id)).DeviceID] = true
	}
	own := snap.DevicesOf(d.local.Self)
	var checks []<-chan struct{}
	for _, dev := range own {
		suspect := troubled[dev.ID] || report.DeviceErrors[dev.ID] != "" || d.memoryOf(dev.ID).check.result(dev) != nil
		if fresh && !dev.Preparing && (dev.Provisioner == state.Loop || suspect) {
			checks = append(checks, d.recheck(ctx, dev))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	for _, done := range checks {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
	report.FailedDevices = map[uuid.UUID]string{}
	for _, dev := range own {
		err := d.memoryOf(dev.ID).check.result(dev)
		if err == nil {
			err = d.local.Table.DiskError(dev.ID)
		}
		if err != nil && !dev.Preparing {
			report.FailedDevices[dev.ID], report.DeviceErrors[dev.ID] = err.Error(), err.Error()
		}
	}
}
