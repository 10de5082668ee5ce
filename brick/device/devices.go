// Package device labels this peer's devices, and compares them with the records.
package device

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// Manager looks after this peer's devices.
type Manager struct {
	local        status.Local
	provisioners map[state.Provisioner]storage.Provisioner
	// labelling is held while a label is put on or taken off, and while a
	// directory is taken for an explicit brick.
	labelling *semaphore.Weighted
	// scans and growths are keyed by device.
	scans, growths *status.Controller
	// seen holds each device's *memory, by id.
	seen sync.Map
	// loggedStrays holds the ids of the strays that are in the log already.
	loggedStrays sync.Map
}

// memory is what is known of a device beyond its record.
type memory struct {
	check deviceCheck
	// scanFailure belongs to the device's scans.
	scanFailure controller.LogOnce
	// The rest belongs to noticeGrowth. size is that which was last seen at the device's
	// path and dealt with, and measured is what the record said then.
	size, measured uint64
	growthFailure  controller.LogOnce
}

func (d *Manager) memoryOf(id uuid.UUID) *memory {
	known, _ := d.seen.LoadOrStore(id, &memory{})
	return known.(*memory)
}

// New returns a Manager that has yet to Run.
func New(local status.Local) *Manager {
	paths := func() []string {
		var found []string
		for _, dev := range local.Store.Snapshot().DevicesOf(local.Self) {
			if dev.Provisioner == state.Loop {
				found = append(found, dev.Path)
			}
		}
		return found
	}
	d := &Manager{local: local, labelling: semaphore.NewWeighted(1), provisioners: newProvisioners(paths)}
	changed := func(snap *store.Snapshot, events []store.Event) []uuid.UUID { return toScan(local.Self, snap, events) }
	d.scans = local.NewQuorateController("device-scans", d.scanInBackground, controller.OnRecords(local.Store, changed))
	d.growths = local.NewQuorateController("device-sizes", d.noticeGrowth, d.watchSizes)
	return d
}

// Run scans the devices and follows their sizes until ctx ends.
func (d *Manager) Run(ctx context.Context) {
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() { d.growths.Run(ctx) })
	d.scans.Run(ctx)
}

// LockLabels keeps every device from getting or losing a label until unlock is called.
func (d *Manager) LockLabels(ctx context.Context) (unlock func(), _ error) {
	if err := d.labelling.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	return func() { d.labelling.Release(1) }, nil
}

// Provisioner returns what makes bricks on a device.
func (d *Manager) Provisioner(dev state.Device) (storage.Provisioner, error) {
	p, ok := d.provisioners[dev.Provisioner]
	if !ok {
		return nil, storage.Errorf(storage.ErrRefused, "this peer has no provisioner %q; use %s or %s", dev.Provisioner, state.Loop, state.LVM)
	}
	return p, nil
}

// ProvisionerOf is Provisioner for a brick's device.
func (d *Manager) ProvisionerOf(r status.Record) (storage.Provisioner, error) {
	if r.Device.ID == uuid.Nil {
		return nil, fmt.Errorf("the brick's device %s has no record", r.RootDevice)
	}
	return d.Provisioner(r.Device)
}

// Prepare labels and measures a device of this peer, and returns its record for the
// caller to commit.
func (d *Manager) Prepare(ctx context.Context, dev state.Device) (state.Device, error) {
	p, err := d.Provisioner(dev)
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
	prepared.Surveyed = snap.Pool().Generation
	if snap.Format() < 2 {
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

// Release takes the label off a device that holds no brick storage. It changes no record.
func (d *Manager) Release(ctx context.Context, dev state.Device) error {
	p, err := d.Provisioner(dev)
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

// Identify returns the id that is written on the disk at a device's path.
func (d *Manager) Identify(ctx context.Context, dev state.Device) (uuid.UUID, error) {
	p, err := d.Provisioner(dev)
	if err != nil {
		return uuid.Nil, err
	}
	if err := p.Check(); err != nil {
		return uuid.Nil, storage.Errorf(storage.ErrRefused, "%w", err)
	}
	return p.Identify(ctx, dev.Path)
}
