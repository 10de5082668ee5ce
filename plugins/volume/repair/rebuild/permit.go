package rebuild

import (
	"slices"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
)

// Requester is who asks for a replacement, which sets how much they may risk.
type Requester int

// The requesters, from the most careful.
const (
	ByRepair Requester = iota
	ByOperator
	ByForce
)

// Permit says why the leaving slots may not be replaced now, or returns nil.
// The subvolume must be one that Examine returned.
func (s SubvolView) Permit(leaving []state.Slot, by Requester) error {
	absent := Where(leaving, s.Absent)
	wholeAndWorking := func(slot state.Slot) bool { return slot.Stage == state.StageHealed && s.Works(slot) }
	switch {
	case s.NeedsNoData(leaving):
		return nil
	case s.NoSourceLeft(leaving):
		return s.permitLoss(leaving, by)
	case by == ByForce:
		return nil
	case s.Rebuild.Active() && slices.ContainsFunc(leaving, wholeAndWorking):
		return Blocked(api.ReasonRepairHeld,
			"subvolume %s is still filling a new brick; wait until it is Healthy before taking away one that works", s.Name)
	case len(absent) > 0 && len(absent) < len(leaving):
		return Blocked(api.ReasonRepairHeld,
			"subvolume %s is already without its brick on %s; bring that back or replace it before taking away one that works",
			s.Name, s.PeersOf(absent))
	}
	if why := s.unheard(leaving); why != "" {
		return Blocked(api.ReasonRepairHeld, "the bricks that would stay in %s must all answer before one is replaced, and %s", s.Name, why)
	}
	for _, slot := range s.Joined() {
		// A new brick has GlusterFS heal every directory.
		if hold := s.Report(slot).HealHold; hold != "" {
			return Blocked(api.ReasonRepairHeld, "a rebuild of %s would destroy a file: %s. If a brick is away, the names cannot be "+
				"compared again; once they are mended, use `glustercli volume replace-brick --force`", s.Name, hold)
		}
	}
	group := s.sources(leaving)
	if !group.Rebuildable() {
		return Blocked(api.ReasonSurvivorsIncomplete,
			"the bricks that would stay in %s do not hold all its data, and the one on %s may have the rest; "+
				"bring it back and let the volume heal, or give that data up with `glustercli volume replace-brick --force`",
			s.Name, s.PeersOf(leaving))
	}
	if unproven := s.unproven(leaving); !group.Rebuildable(Names(unproven)...) {
		return Blocked(api.ReasonSurvivorsIncomplete,
			"the brick of %s on %s may lack writes, and the new brick cannot tell; if %s can be brought back, "+
				"do that and let the volume heal, or else give those writes up with `glustercli volume replace-brick --force`",
			s.Name, s.PeersOf(unproven), s.PeersOf(leaving))
	}
	writers := Where(absent, s.Used)
	mayReturn := slices.ContainsFunc(writers, func(slot state.Slot) bool { return s.Condition(slot) <= Unreachable })
	// GlusterFS lets either of two replicas take writes without the other.
	ofPair := s.isPair() && slices.ContainsFunc(writers, func(slot state.Slot) bool { return slot.Stage == state.StageHealed })
	if by == ByRepair && mayReturn && (ofPair || s.couldWrite(writers)) {
		return Blocked(api.ReasonSurvivorsIncomplete,
			"the bricks of %s on %s could take writes by themselves, and may hold writes that the rest never saw; "+
				"bring one back or, if they are gone for good, use `glustercli volume replace-brick`",
			s.Name, s.PeersOf(writers))
	}
	return nil
}

func (s SubvolView) isPair() bool {
	return s.Kind == state.Replicate && len(s.WithoutQueued().Slots) == 2
}

// permitLoss lets a subvolume begin again empty only if its data is clearly gone.
func (s SubvolView) permitLoss(leaving []state.Slot, by Requester) error {
	holders := Where(s.At(state.StageHealed), func(slot state.Slot) bool {
		c := s.Condition(slot)
		return !slot.Arbiter && s.Used(slot) && (c == Away || c == Unwell || (c == Working && slices.Contains(leaving, slot)))
	})
	switch {
	case len(holders) > 0:
		return Blocked(api.ReasonSurvivorsIncomplete,
			"subvolume %s has nothing to fill a new brick from without its brick on %s, so that brick cannot be replaced, "+
				"even with force; keep it or bring it back, and raise the replica count to give it a copy. "+
				"If its peer is gone for good, remove the peer with force first",
			s.Name, s.PeersOf(holders))
	case by != ByForce:
		return Blocked(api.ReasonSurvivorsIncomplete,
			"too few bricks of %s are left to read any of its files; put their storage back, "+
				"or begin that subvolume again EMPTY with `glustercli volume replace-brick --force`", s.Name)
	}
	return nil
}
