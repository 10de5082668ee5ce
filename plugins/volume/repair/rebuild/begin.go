package rebuild

import (
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
)

// Txn is the commit in which a subvolume's record changes. It reads the
// records as they are then.
type Txn interface {
	Records
	// Keep makes the commit depend on a brick's record staying as it is.
	Keep(ref state.BrickRef)
	// Drop has a brick's storage removed.
	Drop(ref state.BrickRef)
	// Undo is Drop for a brick that no client has used.
	Undo(ref state.BrickRef)
	// Disown drops a brick's record and leaves its storage.
	Disown(ref state.BrickRef)
	// NewID returns an id that no rebuild has had.
	NewID() uuid.UUID
}

// Replacement is the commit that begins a rebuild. Its caller calls Retire,
// which returns claims, so that a brick can be rebuilt where it was; places the
// new bricks; and calls Install.
type Replacement struct {
	Seen    SubvolView
	Leaving []state.Slot
	By      Requester
	// InPlace lists the leaving slots whose new bricks have the paths of the old.
	InPlace []state.Slot
	// Limits is where the new bricks may go.
	Limits state.Limits
}

// Slots lists the slots that get new bricks: all, if the subvolume begins again.
func (r Replacement) Slots() []state.Slot {
	if r.Seen.NoSourceLeft(r.Leaving) {
		return slices.Clone(r.Seen.Slots)
	}
	return r.Leaving
}

// Retire decides what becomes of the leaving bricks. One that may hold data of
// its own keeps its record, and so its claim, until the rebuild ends.
func (r Replacement) Retire(sv *state.Subvol, txn Txn) {
	s, again := r.Seen, r.Seen.NoSourceLeft(r.Leaving)
	if again {
		for _, former := range sv.Rebuild.Former {
			txn.Disown(former.BrickRef)
		}
		sv.Rebuild = state.Rebuild{}
	}
	for _, slot := range r.Slots() {
		// This is read anew, because its peer may have just made and started it.
		b, known := txn.Brick(slot.BrickRef)
		used := s.usedWith(slot, b)
		txn.Keep(slot.BrickRef)
		sv.Moves = slices.DeleteFunc(slices.Clone(sv.Moves), func(m state.Move) bool { return m.From.ID == slot.ID })
		if !again && !s.Blank() && (used || slot.Stage == state.StageHealed) {
			sv.Rebuild.Former = append(sv.Rebuild.Former, state.Former{
				BrickRef: slot.BrickRef, PeerName: peerName(txn, slot.PeerID),
				Stopped: !used, Unused: !used && known && !b.Explicit, Stale: slot.Stale,
			})
		}
		switch {
		case !used && b.Successor:
			txn.Undo(slot.BrickRef)
		case !used || s.Condition(slot) == Lost || slices.Contains(r.InPlace, slot):
			txn.Drop(slot.BrickRef)
		case again:
			txn.Disown(slot.BrickRef)
		case slot.Stage != state.StageHealed && r.By != ByForce && !indispensable(s.Subvol, slot):
			txn.Drop(slot.BrickRef)
		case slot.MayServe():
			earlier, _ := s.Postponed(slot.ID)
			asked := r.By == ByOperator || earlier.Asked
			sv.Moves = append(sv.Moves, state.Move{From: slot, Generation: txn.Pool().Generation, Asked: asked, Limits: r.Limits})
		}
	}
}

// indispensable reports whether a file can depend on what a client wrote to a
// half-filled brick: a fragment, or the one copy beside an arbiter.
func indispensable(sv state.Subvol, slot state.Slot) bool {
	return sv.Kind == state.Disperse || (sv.Slots[len(sv.Slots)-1].Arbiter && !slot.Arbiter && !slot.Stale)
}

// Install gives each of Slots its new brick, which waits, empty, for the rebuild.
func (r Replacement) Install(sv *state.Subvol, bricks []state.BrickRef, txn Txn) {
	nothingToCopy := r.Seen.NoSourceLeft(r.Leaving) || r.Seen.Blank()
	for i, old := range r.Slots() {
		slot := state.Slot{Name: old.Name, Arbiter: old.Arbiter, BrickRef: bricks[i]}
		switch {
		case nothingToCopy:
		case old.Stage == state.Queued:
			slot.Stage = state.Queued
		default:
			slot.Stage, sv.Rebuild.ID, sv.Rebuild.Whole = state.Waiting, txn.NewID(), nil
		}
		sv.Slots[slices.Index(sv.Slots, old)] = slot
	}
	fewest := quorum.Rule{FirstBreaksTie: true}.Fewest(len(sv.WithoutQueued().Slots))
	if len(r.InPlace) > 0 && len(sv.At(state.Waiting, state.Filling)) >= fewest {
		sv.Rebuild.Exposed = true
	}
	if r.By == ByForce {
		*sv = sv.Confirmed()
	}
}

// BeginQueued begins the rebuild of the first queued slot, if there is one.
// Added bricks join one at a time, so that empty ones are never a quorum.
func BeginQueued(sv *state.Subvol, id uuid.UUID) {
	if i := slices.IndexFunc(sv.Slots, func(slot state.Slot) bool { return slot.Stage == state.Queued }); i >= 0 {
		sv.Slots[i].Stage, sv.Rebuild = state.Waiting, state.Rebuild{ID: id, Widening: true}
	}
}
