package selfheal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/disk"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ecdir"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// attachTimeout outlasts the 3 s after which the self-heal daemon retries a
// brick, so that a request can follow at once on a volume's start.
const attachTimeout = 5 * time.Second

// Heal has the self-heal daemon crawl this peer's bricks of a volume. It does
// not wait for the crawl.
func (d *Daemon) Heal(ctx context.Context, request wire.HealRequest) error {
	giveUp := time.After(attachTimeout)
	for {
		err := d.startHeal(ctx, request)
		if err == nil || errors.Is(err, ecdir.ErrHeld) {
			return err
		}
		d.Review()
		select {
		case <-time.After(controller.DefaultBackoff().First):
		case <-giveUp:
			return err
		case <-ctx.Done():
			return err
		}
	}
}

// startHeal is the one way to the self-heal daemon's heals. It refuses a full one with
// ecdir.ErrHeld if that is known to destroy a file.
func (d *Daemon) startHeal(ctx context.Context, startHeal wire.HealRequest) error {
	if startHeal.Full {
		if err := d.held(startHeal.VolumeID); err != nil {
			return err
		}
	}
	return d.keeper.Heal(ctx, startHeal.VolumeID, startHeal.Full)
}

// held looks at all the bricks that the daemon would crawl.
func (d *Daemon) held(volume uuid.UUID) error {
	snap := d.local.Store.Snapshot()
	for _, id := range d.local.Table.Recorded(volume) {
		b, _ := snap.Brick(d.local.Ref(id))
		if _, subvol, _ := status.PlaceOf(snap, b); subvol.Kind == state.Disperse {
			if cause, err := ecdir.HealHold(b.Path).Cause(); err != nil {
				return fmt.Errorf("learn whether a full heal is safe: %w", err)
			} else if cause != "" {
				return fmt.Errorf("%w in %s: %s", ecdir.ErrHeld, subvol.Name, cause)
			}
		}
	}
	return nil
}

// healsDirectories reports whether the self-heal daemon may be at work on a
// dispersed directory of a volume. It can take up one that only other bricks list.
func (d *Daemon) healsDirectories(ctx context.Context, volume uuid.UUID) bool {
	snap := d.local.Store.Snapshot()
	for _, id := range d.local.Table.Recorded(volume) {
		b, _ := snap.Brick(d.local.Ref(id))
		_, subvol, placed := status.PlaceOf(snap, b)
		if !placed {
			subvol, _ = status.FormerPlaceOf(snap, b)
		}
		if subvol.Kind == state.Disperse && slices.ContainsFunc(subvol.Joined(), func(slot state.Slot) bool {
			ctx, cancel := context.WithTimeout(ctx, 2*disk.Timeout)
			defer cancel()
			answer, err := d.peers.Names(ctx, wire.NameQuery{Brick: slot.BrickRef, Healing: true})
			return answer.Healing || errors.Is(err, context.DeadlineExceeded)
		}) {
			return true
		}
	}
	return false
}
