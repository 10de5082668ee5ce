package check

import (
	"slices"
	"strings"

	"github.com/bricklayer-storage/bricklayer/brick/loop"
	"github.com/bricklayer-storage/bricklayer/brick/lvm"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// putBack returns given-up bricks to the slots of v that still name them, and
// leaves out any that may not return. It writes the records of the bricks, and
// returns that of the volume.
//
// For as long as a slot names a brick, every write that the brick misses blames
// that slot on the other bricks. So it heals like one whose peer was off.
func (c candidate) putBack(change *store.Change, v state.Volume, force bool) (state.Volume, error) {
	if v.Pending || v.Expansion != nil {
		return v, conflict("volume %s is being created or expanded; repeat the request when that is over", v.Name)
	}
	var refusals []string
	for _, d := range c.descriptions {
		slot, refusal := returnSlot(change.Snapshot, v, d, force)
		if refusal != "" {
			refusals = append(refusals, "brick "+d.BrickID.String()+" "+refusal)
			continue
		}
		old, _ := change.Brick(slot.BrickRef)
		b, err := placeFound(change, reclaimed(old, d), c.storageOf(old.ID))
		if err != nil {
			return v, err
		}
		change.Delete(old)
		if err := record(change, b); err != nil {
			return v, err
		}
		v = v.WithSlot(slot.Name, func(s *state.Slot) { s.BrickRef = b.BrickRef })
	}
	if len(refusals) == len(c.descriptions) {
		return v, conflict("volume %s is in the pool, and none of this storage can go back into it: %s", v.Name, strings.Join(refusals, "; "))
	}
	return v, nil
}

// returnSlot finds the slot that a described brick may return to, or says why
// there is none.
func returnSlot(snap *store.Snapshot, v state.Volume, d state.Description, force bool) (slot state.Slot, refusal string) {
	slots := v.Slots()
	i := slices.IndexFunc(slots, func(s state.Slot) bool { return s.ID == d.BrickID })
	if i < 0 {
		return slot, "was replaced, or is newer than a restored backup"
	}
	switch b, _ := snap.Brick(slots[i].BrickRef); {
	case !snap.Orphaned(b):
		return slot, "has not been given up on " + peerName(snap, slots[i].PeerID) +
			", so if its disk has moved, remove that peer or device with force first"
	case slots[i].Stale:
		return slot, "may lack writes that no heal would find, and must be replaced"
	case d.Pool != snap.Pool().ID && !force:
		return slot, "was last in another pool, so force it only if it took no writes there after the volume came here"
	}
	return slots[i], ""
}

// reclaimed makes a given-up record that of a brick with data and a claim again.
func reclaimed(b state.Brick, d state.Description) state.Brick {
	if i := slices.IndexFunc(d.Bricks, func(own state.Brick) bool { return own.ID == b.ID }); i >= 0 {
		b.LvName, b.Size = d.Bricks[i].LvName, max(b.Size, d.Bricks[i].Size)
	}
	// It may have been told to grow while it was away.
	b.Abandoned, b.Provisioned, b.Growing = false, true, true
	if b.Provisioner == state.LVM {
		b.Claim = lvm.Claim(b.Size, b.ReservePercent)
	} else {
		b.Claim = loop.Claim(b.Size, b.ReservePercent)
	}
	return b
}
