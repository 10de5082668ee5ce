package brick

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/state"
)

// growthPause spaces the tries at a growth that came too soon after the last.
const growthPause = 2 * time.Second

// grow brings a mounted brick up to its recorded size. It never stops a brick:
// one that can grow only while unmounted waits for a pass in which it is idle.
func (m *Manager) grow(ctx context.Context, r record, idle bool) error {
	p, err := m.devices.provisionerOf(r)
	if err != nil {
		return err
	}
	err = p.Grow(ctx, r.device, r.Brick)
	if errors.Is(err, storage.ErrMustUnmount) && idle {
		m.table.update(r.ID, func(s *status) { s.mounted = false })
		if err = storage.GrowUnmounted(ctx, storage.MountPoint(r.Brick), r.Size); err == nil {
			err = p.Grow(ctx, r.device, r.Brick) // It finds nothing left to do, or says so.
		}
	}
	if err != nil {
		return err
	}
	// Another expansion may have raised the size meanwhile.
	if err := m.amend(ctx, r.ID, func(b *state.Brick) { b.Growing = b.Size > r.Size }); err != nil {
		return fmt.Errorf("record that the brick has grown: %w", err)
	}
	m.logFor(r.ID, r.VolumeName).WithField("bytes", r.Size).Info("grew a brick")
	return nil
}
