package repair

import (
	"slices"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
)

// Requester is who asks for a replacement, which sets how much they may risk.
type Requester int

// The requesters, from the one who may risk least.
const (
	ByRepair Requester = iota
	ByOperator
	ByForce
)

// permit says why the leaving slots may not be replaced now, or returns nil.
// The view must have the survivors' blame.
func (s subvolView) permit(leaving []state.Slot, by Requester) error {
	sv := s.subvol()
	absent := where(leaving, func(slot state.Slot) bool { return s.condition(slot).absent() })
	healed := func(slot state.Slot) bool { return slot.Stage == state.StageHealed }
	works := func(slot state.Slot) bool { return healed(slot) && s.condition(slot) == working }
	switch {
	case s.needsNoData(leaving):
		return nil
	case s.noSourceLeft(leaving):
		return s.permitLoss(leaving, by)
	case by == ByForce:
		return nil
	case sv.Rebuild.Active() && slices.ContainsFunc(leaving, works):
		return blocked(api.ReasonRepairHeld,
			"subvolume %s is still filling a new brick; wait until it is Healthy before taking away one that works", sv.Name)
	case len(absent) > 0 && len(absent) < len(leaving):
		return blocked(api.ReasonRepairHeld,
			"subvolume %s is already without its brick on %s; bring that back or replace it before taking away one that works",
			sv.Name, s.peersOf(absent))
	}
	if why := s.unheard(leaving); why != "" {
		return blocked(api.ReasonRepairHeld, "the bricks that would stay in %s must all answer before one is replaced, and %s", sv.Name, why)
	}
	for _, slot := range sv.Joined() {
		// A new brick has GlusterFS heal every directory.
		if report, _ := s.answers.Brick(slot.BrickRef); report.HealHold != "" {
			return blocked(api.ReasonRepairHeld, "a rebuild of %s would destroy a file: %s. If a brick is away, the names cannot be "+
				"compared again; once they are mended, use `glustercli volume replace-brick --force`", sv.Name, report.HealHold)
		}
	}
	group := s.sources(leaving)
	if !group.Rebuildable() {
		return blocked(api.ReasonSurvivorsIncomplete, "the bricks that would stay in %s do not hold all its data, "+
			"and the one on %s may have the rest; "+
			"bring it back and let the volume heal, or give that data up with `glustercli volume replace-brick --force`",
			sv.Name, s.peersOf(leaving))
	}
	if unproven := s.unproven(leaving); !group.Rebuildable(namesOf(unproven)...) {
		return blocked(api.ReasonSurvivorsIncomplete, "the brick of %s on %s may lack writes, and the new brick cannot tell; "+
			"if %s can be brought back, do that and let the volume heal, "+
			"or else give those writes up with `glustercli volume replace-brick --force`",
			sv.Name, s.peersOf(unproven), s.peersOf(leaving))
	}
	writers := where(absent, func(slot state.Slot) bool { return s.used(s.snap, slot) })
	mayReturn := slices.ContainsFunc(writers, func(slot state.Slot) bool { return s.condition(slot) <= unreachable })
	// GlusterFS lets either of two replicas take writes without the other.
	ofPair := sv.Kind == state.Replicate && len(group.Members) == 2 && slices.ContainsFunc(writers, healed)
	if by == ByRepair && mayReturn && (ofPair || s.couldWrite(writers)) {
		return blocked(api.ReasonSurvivorsIncomplete, "the bricks of %s on %s could take writes by themselves, "+
			"and may hold writes that the rest never saw; bring one back or, if they are gone for good, use `glustercli volume replace-brick`",
			sv.Name, s.peersOf(writers))
	}
	return nil
}

// permitLoss lets a subvolume begin again empty only if its data is clearly gone.
func (s subvolView) permitLoss(leaving []state.Slot, by Requester) error {
	sv := s.subvol()
	holders := where(sv.At(state.StageHealed), func(slot state.Slot) bool {
		st := s.condition(slot)
		return !slot.Arbiter && s.used(s.snap, slot) && (st == away || st == unwell || (st == working && slices.Contains(leaving, slot)))
	})
	switch {
	case len(holders) > 0:
		return blocked(api.ReasonSurvivorsIncomplete, "subvolume %s has nothing to fill a new brick from without its brick on %s, "+
			"so that brick cannot be replaced, even with force; keep it or bring it back, and raise the replica count to give it a copy. "+
			"If its peer is gone for good, remove the peer with force first",
			sv.Name, s.peersOf(holders))
	case by != ByForce:
		return blocked(api.ReasonSurvivorsIncomplete, "too few bricks of %s are left to read any of its files; "+
			"put their storage back, or begin that subvolume again EMPTY with `glustercli volume replace-brick --force`", sv.Name)
	}
	return nil
}
