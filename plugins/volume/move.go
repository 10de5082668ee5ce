package volume

import (
	"context"
	"slices"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// A replaced brick takes writes until it stops or the clients have left it. If a
// survivor fails in that time, a write can depend on the old brick, and a heal
// without it would remove the file or never end. So the survivors are examined
// again once no write can reach the old brick, and before the new one has served.
// Until then the old one is only a brick that was down, and can have its slot back.

// confirm makes a scene's tentative moves final, or takes them back. No write
// may be able to bypass the waiting slots any more.
func (p *Plugin) confirm(ctx context.Context, s scene) error {
	moves := s.reversible()
	final := func(_ *store.Change, sv *state.Subvol) { *sv = sv.Confirmed() }
	if len(moves) == 0 {
		return p.step(ctx, s, final)
	}
	before, leaving := s.before(moves)
	before, heard := p.examine(ctx, before, leaving)
	why := before.unheard(leaving)
	if why == "" && !heard {
		why = "their fragments could not be compared"
	}
	switch name := s.subvol().Name; {
	case why != "":
		return hinder(api.ReasonRepairHeld, "the new brick of %s starts once the others are known to hold all its data, and %s", name, why)
	case before.sources(leaving).Rebuildable():
		return p.step(ctx, s, final)
	case slices.ContainsFunc(moves, func(m state.Move) bool { return m.Generation != s.snap.Pool().Generation }):
		return hinder(api.ReasonSurvivorsIncomplete, "the bricks that stay in %s do not hold all its data, and the pool was recovered since the one on %s left; "+
			"save what you need from that brick, then run `glustercli volume replace-brick --force` on the new one", name, s.peersOf(leaving))
	}
	p.cfg.Log.WithField("volume", s.v.Name).WithField("slots", namesOf(leaving)).
		Warnf("files have come to depend on the replaced brick on %s, so it gets its slot back until they are healed", s.peersOf(leaving))
	return p.step(ctx, s, func(c *store.Change, sv *state.Subvol) { takeBack(c, sv, moves) })
}

// reversible lists the tentative moves whose old bricks have not been given up.
func (s scene) reversible() []state.Move {
	return slices.DeleteFunc(s.subvol().Tentative(), func(m state.Move) bool {
		b, kept := s.snap.Brick(m.From.BrickRef)
		return !kept || s.snap.Orphaned(b)
	})
}

// before returns the scene with the moves' old bricks in their slots, and those slots.
func (s scene) before(moves []state.Move) (scene, []state.Slot) {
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
	sv.Moves = slices.Clone(sv.Moves)
	for i, m := range sv.Moves {
		if !slices.ContainsFunc(moves, func(taken state.Move) bool { return taken.From == m.From }) {
			continue
		}
		slot := &sv.Slots[slices.IndexFunc(sv.Slots, func(slot state.Slot) bool { return slot.Name == m.From.Name })]
		heir, _ := c.Brick(slot.BrickRef)
		transaction.DropBrick(c, slot.BrickRef)
		*slot, sv.Moves[i].Size = m.From, heir.Size
		sv.Rebuild.Former = slices.DeleteFunc(sv.Rebuild.Former, func(f state.Former) bool { return f.ID == m.From.ID })
	}
	if *sv = sv.Confirmed(); len(sv.At(state.Waiting, state.Filling)) == 0 {
		conclude(c, sv)
	}
}

// postponed reports whether a slot's brick is still to be replaced.
func (s scene) postponed(slot state.Slot) bool {
	_, ok := s.subvol().Postponed(slot.ID)
	return ok
}

// limitsOf keeps the new bricks of slots to where a postponed move of theirs was to go.
func (s scene) limitsOf(slots []state.Slot) filter {
	for _, slot := range slots {
		if m, ok := s.subvol().Postponed(slot.ID); ok {
			return filter{limitPeers: m.Limits.LimitPeers, excludePeers: m.Limits.ExcludePeers, limitZones: m.Limits.LimitZones, excludeZones: m.Limits.ExcludeZones}
		}
	}
	return filter{}
}

func (f filter) limits() state.Limits {
	return state.Limits{LimitPeers: f.limitPeers, ExcludePeers: f.excludePeers, LimitZones: f.limitZones, ExcludeZones: f.excludeZones}
}
