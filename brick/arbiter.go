package brick

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bricklayer-storage/bricklayer/brick/loop"
	"github.com/bricklayer-storage/bricklayer/brick/lvm"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// grownArbiter returns the record of an arbiter that is three quarters full, at twice its size. An
// arbiter's first size is a guess at the number of files and their attributes. At the
// size of its data bricks it holds all that they can.
func grownArbiter(snap *store.Snapshot, ref state.BrickRef, room storage.Room) (_ state.Brick, grows bool) {
	b, _ := snap.Brick(ref)
	_, subvol, _ := placeOf(snap, b)
	isArbiter := slices.ContainsFunc(subvol.Slots, func(s state.Slot) bool { return s.ID == b.ID && s.Arbiter })
	// The room may be from before a growth that the record shows as done.
	measured := room.Capacity > b.Size/2
	if !isArbiter || b.Explicit || b.Growing || !measured || (room.Free > room.Capacity/4 && room.FreeInodes > room.Inodes/4) {
		return b, false
	}
	var data uint64
	for _, slot := range subvol.Slots {
		sibling, _ := snap.Brick(slot.BrickRef)
		data = max(data, sibling.Size)
	}
	if data == b.Size {
		return b, false
	}
	if b.Size = min(2*b.Size, data); b.Provisioner == state.LVM {
		lvm.Lay(&b)
	} else {
		loop.Lay(&b)
	}
	return b, true
}

// growArbiter records the growth. The brick's pass carries it out.
func (w *roomWatch) growArbiter(ctx context.Context) error {
	if _, grows := grownArbiter(w.m.cfg.Store.Snapshot(), w.brick.BrickRef, w.space.Room); !grows {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if _, err := w.m.cfg.Store.Update(ctx, func(c *store.Change) error {
		if b, grows := grownArbiter(c.Snapshot, w.brick.BrickRef, w.space.Room); grows {
			return transaction.GrowBrick(c, b)
		}
		return nil
	}); err != nil {
		return fmt.Errorf("grow the arbiter: %w", err)
	}
	return nil
}
