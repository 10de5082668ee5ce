package brick

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/glusterfs/heal"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// One peer compares a dispersed subvolume's names, and any may order a heal. So each
// brick keeps the outcome on its own disk, where it outlasts restarts and the loss
// of the others.

// startHeal is the one way to the self-heal daemon's heals. It refuses a full one with
// heal.ErrHeld if that is known to destroy a file.
func (h *healer) startHeal(ctx context.Context, startHeal wire.HealOrder) error {
	if startHeal.Full {
		if err := h.held(startHeal.VolumeID); err != nil {
			return err
		}
	}
	return h.daemon.Heal(ctx, startHeal.VolumeID, startHeal.Full)
}

// held looks at all the bricks that the daemon would crawl.
func (h *healer) held(volume uuid.UUID) error {
	snap := h.local.Store.Snapshot()
	for _, id := range h.local.Table.Recorded(volume) {
		b, _ := snap.Brick(h.local.Ref(id))
		if _, subvol, _ := status.PlaceOf(snap, b); subvol.Kind == state.Disperse {
			if cause, err := heal.Hold(b.Path).Cause(); err != nil {
				return fmt.Errorf("learn whether a full heal is safe: %w", err)
			} else if cause != "" {
				return fmt.Errorf("%w in %s: %s", heal.ErrHeld, subvol.Name, cause)
			}
		}
	}
	return nil
}

// HoldHeals sets or drops a brick's heal.Hold.
func (m *Manager) HoldHeals(_ context.Context, hold wire.HealHold) error {
	path, err := m.local.ServingPath(hold.Brick.ID)
	if err != nil {
		return err
	}
	return heal.Hold(path).Set(hold.Cause)
}

// shareOutcome tells each brick of a subvolume how a comparison of its names ended. A
// hold on any brick has the comparison repeated, so one that is missed hears later.
func (h *healer) shareOutcome(ctx context.Context, subvol state.Subvol, outcome error) {
	var cause string
	if errors.Is(outcome, heal.ErrNameless) {
		cause = outcome.Error()
	} else if outcome != nil {
		return // It shows nothing.
	}
	for _, slot := range subvol.Slots {
		asking, cancel := context.WithTimeout(ctx, callTimeout)
		err := h.peers.HoldHeals(asking, wire.HealHold{Brick: slot.BrickRef, Cause: cause})
		if cancel(); err != nil && cause != "" {
			h.local.Log.WithField("slot", slot.Name).WithError(err).Warn("cannot tell a brick that a full heal would destroy a file")
		}
	}
}
