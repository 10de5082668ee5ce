package status

import (
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// Record is what the store says of one brick.
type Record struct {
	// At most one of Live and Dropped is set, and Brick is zero if neither is.
	state.Brick
	Live, Dropped bool
	// Undone is set for a brick that was dropped before any client used it.
	Undone bool
	// Wanted is set if the brick's process should run.
	Wanted bool
	// Device is zero if the brick's device has no record.
	Device state.Device
	// Scanned is set if the device was compared with this generation of the records.
	Scanned bool
	// NeedsVerify is set if the brick has yet to be held against the records since a recovery.
	NeedsVerify bool
}

// RecordOf reads what the records want of a brick.
func RecordOf(snap *store.Snapshot, ref state.BrickRef) Record {
	var r Record
	if b, ok := snap.Brick(ref); ok && !b.Abandoned {
		r.Brick, r.Live = b, true
		v, subvol, ok := PlaceOf(snap, r.Brick)
		r.Wanted = Serves(v) && !snap.Orphaned(r.Brick) &&
			slices.ContainsFunc(subvol.Slots, func(s state.Slot) bool { return s.ID == r.ID && s.MayServe() })
		generation := snap.Pool().Generation
		r.NeedsVerify = ok && subvol.Redundant() && v.Generation != generation && r.Testified != generation
	} else if removal, ok := snap.Removal(ref); ok {
		r.Brick, r.Dropped, r.Undone = removal.Brick, true, removal.Undone
	}
	r.Device, _ = snap.Device(ref.PeerID, r.DeviceID)
	r.Scanned = r.Device.ID == uuid.Nil || r.Device.Surveyed == snap.Pool().Generation
	return r
}

// Serves reports whether a volume is started, and so its bricks should run.
func Serves(v state.Volume) bool { return v.State == state.Started && !v.Pending }

// PlaceOf finds the volume and subvolume in which a brick fills a slot. A
// later volume of the same name has no slot for it.
func PlaceOf(snap *store.Snapshot, b state.Brick) (state.Volume, state.Subvol, bool) {
	v, _ := snap.Volume(b.VolumeName)
	if subvol, _, ok := v.Place(b.ID); ok {
		return v, subvol, true
	}
	return state.Volume{}, state.Subvol{}, false
}

// FormerPlaceOf finds the subvolume in whose rebuild a brick lost its slot.
func FormerPlaceOf(snap *store.Snapshot, b state.Brick) (state.Subvol, bool) {
	v, _ := snap.Volume(b.VolumeName)
	for _, subvol := range v.Subvols {
		if subvol.Replaced(b.ID) {
			return subvol, true
		}
	}
	return state.Subvol{}, false
}

// BricksOn lists the ids of a volume's bricks on one peer.
func BricksOn(v state.Volume, peer uuid.UUID) []uuid.UUID {
	var ids []uuid.UUID
	for _, slot := range v.Slots() {
		if slot.PeerID == peer {
			ids = append(ids, slot.ID)
		}
	}
	return ids
}
