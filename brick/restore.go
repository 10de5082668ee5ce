package brick

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// restoreCheck keeps a brick from starting that restored records wrongly take for current.
type restoreCheck struct {
	local status.Local
	// began is when the daemon did.
	began time.Time
}

// verifyAfterRestore holds restored records against what a brick has seen. A brick that
// was replaced after the backup lacks later writes, and nothing blames it.
func (r restoreCheck) verifyAfterRestore(ctx context.Context, snap *store.Snapshot, b state.Brick) error {
	// The disk is read first: a plan that hung on it would hold up every
	// commit of this peer.
	t, err := readReplaced(snap, b)
	if err == nil {
		_, err = r.local.Store.Update(ctx, func(c *store.Change) error {
			t.record(c, b.BrickRef)
			return nil
		})
	}
	if err != nil {
		return fmt.Errorf("compare the brick with the recovered records: %w", err)
	}
	return nil
}

// replacedBricks says of each brick of a subvolume whether one of them saw it replaced.
type replacedBricks map[uuid.UUID]bool

func readReplaced(snap *store.Snapshot, witness state.Brick) (replacedBricks, error) {
	t := replacedBricks{}
	_, subvol, _ := status.PlaceOf(snap, witness)
	for _, slot := range subvol.Slots {
		replaced, err := healindex.Replaced(witness.Path, slot.ID)
		if err != nil {
			return nil, err
		}
		t[slot.ID] = replaced
	}
	return t, nil
}

// record writes nothing if the subvolume has gained a brick that t does not
// cover. The witness then still needs to be verified.
func (t replacedBricks) record(c *store.Change, witness state.BrickRef) {
	b, _ := c.Brick(witness)
	v, subvol, ok := status.PlaceOf(c.Snapshot, b)
	if !ok || slices.ContainsFunc(subvol.Slots, func(slot state.Slot) bool {
		_, covered := t[slot.ID]
		return !covered
	}) {
		return
	}
	for _, slot := range subvol.Slots {
		if t[slot.ID] && !slot.Stale {
			v = v.WithSlot(slot.Name, func(s *state.Slot) { s.Stale = true })
			c.Put(v)
		}
	}
	b.Testified = c.Pool().Generation
	c.Put(b)
}

// verifyTimeout is how long after its start a daemon waits for the word of
// every online brick of a subvolume. One whose disk has failed gives none.
const verifyTimeout = 20 * time.Second

// mayStart says why a brick of a recovered pool may not start yet, or returns nil.
func (r restoreCheck) mayStart(snap *store.Snapshot, b state.Brick) error {
	v, subvol, _ := status.PlaceOf(snap, b)
	generation := snap.Pool().Generation
	if v.Generation == generation {
		return nil
	}
	var heard, silent, awaited bool
	for _, slot := range subvol.Joined() {
		other, _ := snap.Brick(slot.BrickRef)
		switch {
		case slot.ID == b.ID || slot.Stale || snap.Orphaned(other):
		case other.Testified == generation:
			heard = true
		default:
			silent, awaited = true, awaited || r.local.Online(slot.PeerID)
		}
	}
	if (silent && !heard) || (awaited && time.Since(r.began) < verifyTimeout) {
		return errors.New("the pool was recovered, and the other bricks of the subvolume have yet to confirm " +
			"that this one was not replaced; bring their peers back, or remove those with force")
	}
	return nil
}
