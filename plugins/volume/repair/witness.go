package repair

import (
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
)

// Only the replicas that took a write know which others missed it, and a new
// brick does not inherit what its predecessor knew. So during a rebuild a
// survivor that nobody blames may yet be behind, if a second brick falls silent.
// A dispersed subvolume has no such gap: any k survivors include one that took
// the write.

// unblamed lists the replicas that are known to be whole. It is empty unless
// every joined brick has given its blame.
func (s subvolView) unblamed() (whole []uuid.UUID) {
	if s.subvol().Kind != state.Replicate || s.unheard(nil) != "" {
		return nil
	}
	for _, slot := range s.survivors(nil) {
		if !s.blamed(slot) {
			whole = append(whole, slot.ID)
		}
	}
	return whole
}

// couldWrite reports whether the slots are enough for a client to write. Half of
// the replicas are, with the first. Two replicas have no quorum to speak of.
func (s subvolView) couldWrite(slots []state.Slot) bool {
	sv, group := s.subvol(), s.sources(nil)
	if group.CouldActAlone(namesOf(slots)...) {
		return true
	}
	writers := where(sv.Slots, func(slot state.Slot) bool { return slices.Contains(slots, slot) })
	return sv.Kind == state.Replicate && len(group.Members) > 2 && slices.Contains(slots, sv.Slots[0]) &&
		len(writers) >= quorum.Rule{FirstBreaksTie: true}.Fewest(len(group.Members))
}

// unproven lists the survivors that could have missed a write with no brick left
// to say so, once the leaving slots are gone.
func (s subvolView) unproven(leaving []state.Slot) []state.Slot {
	sv := s.subvol()
	fresh := sv.At(state.Waiting, state.Filling)
	silent := where(leaving, func(slot state.Slot) bool {
		report, err := s.answers.Brick(slot.BrickRef)
		return s.used(s.snap, slot) && (err != nil || slot.Stale || !report.Findings.Done || report.BacklogUnread)
	})
	if sv.Kind != state.Replicate || len(fresh) == 0 || len(silent) == 0 || !s.couldWrite(slices.Concat(fresh, silent)) {
		return nil
	}
	return where(s.survivors(leaving), func(slot state.Slot) bool { return !slices.Contains(sv.Rebuild.Whole, slot.ID) })
}
