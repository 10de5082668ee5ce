package brick

import (
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// step is one thing that a pass does to a brick. Each is safe to repeat.
type step int

const (
	stepRest step = iota
	stepStop
	stepMoveHost
	stepProvision
	stepMount
	stepGrow
	stepVerify
	stepStart
	stepScan
	stepRemove
	// stepForget drops a brick that no record names. It leaves any storage.
	stepForget
)

// record is what the store says of one brick.
type record struct {
	// At most one of live and dropped is set, and Brick is zero if neither is.
	state.Brick
	live, dropped bool
	// undone is set for a brick that was dropped before any client used it.
	undone bool
	// wanted is set if the brick's process should run.
	wanted bool
	// device is zero if the brick's device has no record.
	device state.Device
	// scanned is set if the device was compared with this generation of the records.
	scanned bool
	// needsVerify is set if the brick has yet to be held against the records since a recovery.
	needsVerify bool
}

func recordOf(snap *store.Snapshot, ref state.BrickRef) record {
	var r record
	if b, ok := snap.Brick(ref); ok && !b.Abandoned {
		r.Brick, r.live = b, true
		v, subvol, ok := placeOf(snap, r.Brick)
		r.wanted = serves(v) && !snap.Orphaned(r.Brick) &&
			slices.ContainsFunc(subvol.Slots, func(s state.Slot) bool { return s.ID == r.ID && s.MayServe() })
		generation := snap.Pool().Generation
		r.needsVerify = ok && subvol.Redundant() && v.Generation != generation && r.Testified != generation
	} else if removal, ok := snap.Removal(ref); ok {
		r.Brick, r.dropped, r.undone = removal.Brick, true, removal.Undone
	}
	r.device, _ = snap.Device(ref.PeerID, r.DeviceID)
	r.scanned = r.device.ID == uuid.Nil || r.device.Surveyed == snap.Pool().Generation
	return r
}

func serves(v state.Volume) bool { return v.State == state.Started && !v.Pending }

// placeOf finds the volume and subvolume in which a brick fills a slot. A
// later volume of the same name has no slot for it.
func placeOf(snap *store.Snapshot, b state.Brick) (state.Volume, state.Subvol, bool) {
	v, _ := snap.Volume(b.VolumeName)
	for _, subvol := range v.AllSubvols() {
		for _, slot := range subvol.Slots {
			if slot.ID == b.ID {
				return v, subvol, true
			}
		}
	}
	return state.Volume{}, state.Subvol{}, false
}

// formerPlaceOf finds the subvolume in whose rebuild a brick lost its slot.
func formerPlaceOf(snap *store.Snapshot, b state.Brick) (state.Subvol, bool) {
	v, _ := snap.Volume(b.VolumeName)
	for _, subvol := range v.Subvols {
		if subvol.Replaced(b.ID) {
			return subvol, true
		}
	}
	return state.Subvol{}, false
}

// bricksOn lists the ids of a volume's bricks on one peer.
func bricksOn(v state.Volume, peer uuid.UUID) []uuid.UUID {
	var ids []uuid.UUID
	for _, slot := range v.Slots() {
		if slot.PeerID == peer {
			ids = append(ids, slot.ID)
		}
	}
	return ids
}

// situation is all that the next step depends on.
type situation struct {
	record
	// hostMoved is set if the record names another host than this peer's.
	hostMoved bool
	// running is set if there is a process, and online if it also serves.
	running, online bool
	// verified is set if this very pass found the storage mounted and marked
	// as the volume's.
	verified bool
	// growFailed is set if this very pass failed to grow the brick, which can
	// serve at its old size all the same.
	growFailed bool
}

// next decides what to do to a brick. A brick stays mounted whatever its
// volume's state, so that its usage, its backlog and its loss can be seen.
func next(s situation) step {
	switch {
	case s.running && (!s.wanted || !s.online):
		return stepStop
	case s.dropped && !s.scanned:
		return stepScan
	case s.dropped:
		return stepRemove
	case !s.live:
		return stepForget
	case s.hostMoved:
		return stepMoveHost
	case !s.Provisioned:
		return stepProvision
	case !s.verified:
		return stepMount
	case s.Growing && !s.growFailed:
		return stepGrow
	case s.needsVerify:
		return stepVerify
	case s.wanted && !s.running:
		return stepStart
	}
	return stepRest
}
