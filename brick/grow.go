package brick

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/state"
)

// growthPause spaces the tries at a growth that came too soon after the last.
const growthPause = 2 * time.Second

// grow brings a mounted brick up to its recorded size. It never stops a brick:
// one that can grow only while unmounted waits for a pass in which it is idle.
func (m *Manager) grow(ctx context.Context, r status.Record, idle bool) error {
	p, err := m.Devices.ProvisionerOf(r)
	if err != nil {
		return err
	}
	err = p.Grow(ctx, r.Device, r.Brick)
	if errors.Is(err, storage.ErrMustUnmount) && idle {
		m.local.Table.Update(r.ID, func(s *status.Brick) { s.Mounted = false })
		if err = storage.GrowUnmounted(ctx, storage.MountPoint(r.Brick), r.Size); err == nil {
			err = p.Grow(ctx, r.Device, r.Brick) // It finds nothing left to do, or says so.
		}
	}
	if err != nil {
		return err
	}
	// Another expansion may have raised the size meanwhile.
	if err := m.local.Amend(ctx, r.ID, func(b *state.Brick) { b.Growing = b.Size > r.Size }); err != nil {
		return fmt.Errorf("record that the brick has grown: %w", err)
	}
	m.local.LogFor(r.ID, r.VolumeName).WithField("bytes", r.Size).Info("grew a brick")
	return nil
}
