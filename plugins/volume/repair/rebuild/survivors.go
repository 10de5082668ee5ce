package rebuild

import (
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
)

// WithAbsent adds to the chosen slots all that must be replaced with them:
// GlusterFS heals only while every brick of the set answers.
func (s SubvolView) WithAbsent(chosen []state.Slot) []state.Slot {
	if s.NeedsNoData(chosen) {
		return chosen
	}
	return Where(s.Slots, func(slot state.Slot) bool {
		return slices.Contains(chosen, slot) || (slot.Stage != state.Queued && s.Absent(slot))
	})
}

// NeedsNoData reports whether replacing the slots only moves their claims.
func (s SubvolView) NeedsNoData(slots []state.Slot) bool {
	return s.Blank() || !slices.ContainsFunc(slots, func(slot state.Slot) bool { return slot.Stage != state.Queued })
}

// survivors lists the slots, other than those leaving, that are there to be
// healed from.
func (s SubvolView) survivors(leaving []state.Slot) []state.Slot {
	return Where(s.At(state.StageHealed), func(slot state.Slot) bool {
		return !slices.Contains(leaving, slot) && !slot.Arbiter && s.Works(slot)
	})
}

// NoSourceLeft reports whether no file could be read without the leaving slots.
func (s SubvolView) NoSourceLeft(leaving []state.Slot) bool {
	return !s.NeedsNoData(leaving) && len(s.survivors(leaving)) < s.DataBricks()
}

// sources presents the subvolume to the health engine as a source of data.
func (s SubvolView) sources(leaving []state.Slot) quorum.Group {
	survivors := s.survivors(leaving)
	group := quorum.Group{Rule: quorum.Rule{AtLeast: s.DataBricks()}}
	for _, slot := range s.WithoutQueued().Slots {
		group.Members = append(group.Members, quorum.Member{
			ID: slot.Name, Up: slices.Contains(survivors, slot),
			Behind: s.blamed(slot) || (s.Kind == state.Disperse && !s.Complete),
		})
	}
	return group
}

func (s SubvolView) blamed(slot state.Slot) bool {
	return slices.ContainsFunc(s.Joined(), func(other state.Slot) bool {
		return !other.Stale && slices.Contains(s.Report(other).Blames, slot.Name)
	})
}

// Only the replicas that took a write know which others missed it, and a new
// brick does not inherit what its predecessor knew. So during a rebuild a
// survivor that nobody blames may yet be behind, if a second brick falls silent.
// A dispersed subvolume has no such gap: any k survivors include one that took
// the write.

// unblamed lists the replicas that are known to be whole. It is empty unless
// every joined brick has given its blame.
func (s SubvolView) unblamed() (whole []uuid.UUID) {
	if s.Kind != state.Replicate || s.unheard(nil) != "" {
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
func (s SubvolView) couldWrite(slots []state.Slot) bool {
	group := s.sources(nil)
	group.Rule.FirstBreaksTie = s.Kind == state.Replicate && len(group.Members) > 2
	return group.CouldActAlone(Names(slots)...)
}

// unproven lists the survivors that could have missed a write with no brick left
// to say so, once the leaving slots are gone.
func (s SubvolView) unproven(leaving []state.Slot) []state.Slot {
	fresh := s.At(state.Waiting, state.Filling)
	silent := Where(leaving, func(slot state.Slot) bool {
		report := s.Report(slot)
		return s.Used(slot) && (s.answer(slot).Err != nil || slot.Stale || !report.Findings.Done || report.BacklogUnread)
	})
	if s.Kind != state.Replicate || len(fresh) == 0 || len(silent) == 0 || !s.couldWrite(slices.Concat(fresh, silent)) {
		return nil
	}
	return Where(s.survivors(leaving), func(slot state.Slot) bool { return !slices.Contains(s.Rebuild.Whole, slot.ID) })
}
