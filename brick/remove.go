package brick

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/explicit"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// remove destroys a dropped brick that has no process.
func (m *Manager) remove(ctx context.Context, r status.Record) error {
	m.local.Table.Update(r.ID, func(s *status.Brick) { s.Mounted = false })
	if err := m.discard(ctx, r); err != nil {
		return fmt.Errorf("remove brick %s of volume %s: %w", r.ID, r.VolumeName, err)
	}
	for id, device := range m.local.Table.OutOfSpace() {
		if device == r.DeviceID {
			m.work.Wake(id, controller.Serving)
		}
	}
	if err := m.runner.ForgetBrick(r.ID); err != nil {
		return err
	}
	if err := os.Remove(filepath.Join(m.cfg.LogDir, "bricks", r.ID.String()+".log")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		m.local.LogFor(r.ID, r.VolumeName).WithError(err).Warn("cannot remove the brick's log")
	}
	if _, err := m.local.Store.Update(ctx, func(c *store.Change) error {
		transaction.FinishRemoval(c, r.BrickRef)
		return nil
	}); err != nil {
		return fmt.Errorf("record the removal of brick %s: %w", r.ID, err)
	}
	m.local.LogFor(r.ID, r.VolumeName).Info("removed a brick")
	if r.Explicit {
		// A successor at its path has waited for this.
		v, _ := m.local.Store.Snapshot().Volume(r.VolumeName)
		m.wakeBricks(m.local.Store.Snapshot(), status.BricksOn(v, m.local.Self))
	}
	return nil
}

// discard destroys a dropped brick's storage. The directory of an explicit
// brick stays, and keeps its volume id unless no client ever used it.
func (m *Manager) discard(ctx context.Context, r status.Record) error {
	switch {
	case r.Explicit && r.Undone:
		return explicit.Undo(r.Brick)
	case r.Explicit:
		releaseDirectory(r.Brick)
		return nil
	case r.Device.ID == uuid.Nil:
		return letGo(ctx, r.Brick)
	}
	p, err := m.Devices.ProvisionerOf(r)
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
