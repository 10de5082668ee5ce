package repair

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// A replaced brick takes writes until it stops or the clients have left it. If a
// survivor fails in that time, a write can depend on the old brick, and a heal
// without it would remove the file or never end. So the survivors are examined
// again once no write can reach the old brick, and before the new one has served.
// Until then the old one is only a brick that was down, and can have its slot back.

// confirm makes a view's tentative moves final, or takes them back. No write
// may be able to bypass the waiting slots any more.
func (r *Repairer) confirm(ctx context.Context, s subvolView) error {
	if moves := s.reversible(); len(moves) > 0 {
		before, leaving := s.before(moves)
		before, compared := r.examine(ctx, before, leaving)
		needed, err := before.needs(moves, compared)
		if err != nil {
			return err
		}
		if needed {
			r.cfg.Log.WithField("volume", s.v.Name).WithField("slots", namesOf(leaving)).
				Warnf("files have come to depend on the replaced brick on %s, so it gets its slot back", s.peersOf(leaving))
			return r.step(ctx, s, func(c *store.Change, sv *state.Subvol) { takeBack(c, sv, moves) })
		}
	}
	return r.step(ctx, s, func(_ *store.Change, sv *state.Subvol) { *sv = sv.Confirmed() })
}

// needs reports whether the moves' old bricks must have their slots back, or why
// that cannot be told yet. The view has them in their slots, and was examined.
func (s subvolView) needs(moves []state.Move, compared bool) (bool, error) {
	const remedy = "`glustercli volume replace-brick --force` on the old brick goes on without that, and gives up what only it has"
	sv := s.subvol()
	_, leaving := s.before(moves)
	absent := func(slot state.Slot) bool { return s.condition(slot).absent() }
	whole := s.sources(leaving).Rebuildable()
	// A survivor that has gone may never answer, and the old bricks can stand in.
	survivorGone := !whole && len(where(leaving, absent)) == 0 && slices.ContainsFunc(sv.Joined(), absent)
	why := cmp.Or(s.unheard(leaving), s.unreadHalf(leaving))
	if why == "" && !compared {
		why = "their fragments could not be compared"
	}
	switch {
	case why != "" && !survivorGone:
		return false, blocked(api.ReasonRepairHeld, "the new brick of %s starts once the others are known to hold all its data, and %s; %s",
			sv.Name, why, remedy)
	case !whole && slices.ContainsFunc(moves, func(m state.Move) bool { return m.Generation != s.snap.Pool().Generation }):
		return false, blocked(api.ReasonSurvivorsIncomplete,
			"the bricks that stay in %s need the old one on %s, which cannot have its slot back since the pool was recovered; %s",
			sv.Name, s.peersOf(leaving), remedy)
	}
	return !whole, nil
}

// unreadHalf says that the leaving one of two replicas may yet give its blame
// and has not, or returns "". It is alone in knowing what the other missed.
func (s subvolView) unreadHalf(leaving []state.Slot) string {
	if sv := s.subvol(); sv.Kind != state.Replicate || len(sv.WithoutQueued().Slots) != 2 {
		return ""
	}
	for _, slot := range leaving {
		if s.condition(slot) == away {
			return fmt.Sprintf("%s, which has the old brick, is offline", health.PeerName(s.snap, slot.PeerID))
		}
		// Storage that is not mounted reports no usage, and no backlog either.
		report, err := s.answers.Brick(slot.BrickRef)
		if !s.condition(slot).absent() && (err != nil || report.BacklogUnread || report.Usage.Capacity == 0) {
			return fmt.Sprintf("the old brick on %s cannot be examined%s", health.PeerName(s.snap, slot.PeerID), trouble(report))
		}
	}
	return ""
}

// reversible lists the tentative moves whose old bricks have not been given up.
func (s subvolView) reversible() []state.Move {
	return slices.DeleteFunc(s.subvol().Tentative(), func(m state.Move) bool {
		b, kept := s.snap.Brick(m.From.BrickRef)
		return !kept || s.snap.Orphaned(b)
	})
}

// before returns the view with the moves' old bricks in their slots, and those slots.
func (s subvolView) before(moves []state.Move) (subvolView, []state.Slot) {
	var leaving []state.Slot
	for _, m := range moves {
		s.v = s.v.WithSlot(m.From.Name, func(slot *state.Slot) { *slot = m.From })
		leaving = append(leaving, m.From)
	}
	return s, leaving
}

// takeBack gives the moves' old bricks their slots, and drops the new ones.
//
// A rebuild that goes on keeps its id. A client with the volfile of the new
// bricks finds none in those slots, so its writes blame them.
func takeBack(c *store.Change, sv *state.Subvol, moves []state.Move) {
	*sv = sv.Confirmed()
	for _, m := range moves {
		slot := &sv.Slots[slices.IndexFunc(sv.Slots, func(slot state.Slot) bool { return slot.Name == m.From.Name })]
		old, _ := c.Brick(m.From.BrickRef)
		successor, _ := c.Brick(slot.BrickRef)
		if successor.Explicit {
			m.To = state.Destination{PeerID: successor.PeerID, Path: successor.Path, Allow: successor.Allow}
			transaction.UndoBrick(c, slot.BrickRef)
		}
		transaction.DropBrick(c, slot.BrickRef)
		*slot, m.Size = m.From, successor.Size
		if outgrown := old.Size > 0 && old.Size < successor.Size && successor.Ceiling == 0; m.Asked || outgrown {
			sv.Moves = append(sv.Moves, m)
		}
		sv.Rebuild.Former = slices.DeleteFunc(sv.Rebuild.Former, func(f state.Former) bool { return f.ID == m.From.ID })
	}
	if len(sv.At(state.Waiting, state.Filling)) == 0 {
		finishRebuild(c, sv)
	}
}

// postponed reports whether a slot's brick is still to be replaced.
func (s subvolView) postponed(slot state.Slot) bool {
	_, ok := s.subvol().Postponed(slot.ID)
	return ok
}

// onlyPostponed lists the slots that have postponed moves, unless repair or a
// drain would replace one of the slots anyway.
func (c repairPolicy) onlyPostponed(s subvolView, slots []state.Slot) []state.Slot {
	if slices.ContainsFunc(slots, func(slot state.Slot) bool { return c.overdue(s, slot) || draining(s.snap, slot.BrickRef) }) {
		return nil
	}
	return where(slots, s.postponed)
}

// destinationsOf gives the directories that were named for such moves.
func (c repairPolicy) destinationsOf(s subvolView, slots []state.Slot) map[uuid.UUID]state.Destination {
	named := map[uuid.UUID]state.Destination{}
	for _, slot := range c.onlyPostponed(s, slots) {
		if m, _ := s.subvol().Postponed(slot.ID); m.To.Path != "" {
			named[slot.ID] = m.To
		}
	}
	return named
}

// limitsOf keeps the new bricks of slots to where such a move was to go.
func (c repairPolicy) limitsOf(s subvolView, slots []state.Slot) placement.Filter {
	postponed := c.onlyPostponed(s, slots)
	if len(postponed) == 0 {
		return placement.Filter{}
	}
	m, _ := s.subvol().Postponed(postponed[0].ID)
	f := placement.Filter{LimitPeers: m.Limits.LimitPeers, LimitZones: m.Limits.LimitZones}
	// What has left the pool since needs no excluding.
	for _, peer := range s.snap.Peers() {
		if slices.Contains(m.Limits.ExcludePeers, peer.ID) {
			f.ExcludePeers = append(f.ExcludePeers, peer.ID)
		}
		if slices.Contains(m.Limits.ExcludeZones, peer.FailureDomain()) {
			f.ExcludeZones = append(f.ExcludeZones, peer.FailureDomain())
		}
	}
	return f
}
