package space

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bricklayer-storage/bricklayer/brick/loop"
	"github.com/bricklayer-storage/bricklayer/brick/lvm"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// leastGrowth is the smallest step that is taken on a device that is nearly full.
const leastGrowth = 64 * storage.MiB

// enlarged returns the record of a brick that is three quarters full, at twice its
// size, if that size was a guess. An arbiter's is one at the number of files and their
// attributes: at the size of its data bricks it holds all that they can. So is the size
// of a brick with a ceiling.
func enlarged(snap *store.Snapshot, ref state.BrickRef, room storage.Room) (_ state.Brick, grows bool) {
	b, _ := snap.Brick(ref)
	// The room may be from before a growth that the record shows as done.
	measured := room.Capacity > b.Size/2
	if b.Explicit || b.Growing || !measured || (room.Free > room.Capacity/4 && room.FreeInodes > room.Inodes/4) {
		return b, false
	}
	most := b.Ceiling
	_, subvol, _ := status.PlaceOf(snap, b)
	if slices.ContainsFunc(subvol.Slots, func(s state.Slot) bool { return s.ID == b.ID && s.Arbiter }) {
		for _, slot := range subvol.Slots {
			sibling, _ := snap.Brick(slot.BrickRef)
			most = max(most, sibling.Size)
		}
	}
	if most <= b.Size {
		return b, false
	}
	dev, _ := snap.Device(b.PeerID, b.DeviceID)
	for step := min(b.Size, most-b.Size); ; step /= 2 {
		larger := b
		larger.Size += step
		if b.Provisioner == state.LVM {
			lvm.Lay(&larger)
		} else {
			loop.Lay(&larger)
		}
		if larger.Claim-b.Claim <= dev.Free() || step/2 < leastGrowth {
			return larger, true
		}
	}
}

// enlarge records the growth. The brick's pass carries it out.
func (w *roomWatch) enlarge(ctx context.Context) error {
	if _, grows := enlarged(w.local.Store.Snapshot(), w.brick.BrickRef, w.space.Room); !grows {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if _, err := w.local.Store.Update(ctx, func(c *store.Change) error {
		if b, grows := enlarged(c.Snapshot, w.brick.BrickRef, w.space.Room); grows {
			return transaction.GrowBrick(c, b)
		}
		return nil
	}); err != nil {
		return fmt.Errorf("grow the brick: %w", err)
	}
	return nil
}
