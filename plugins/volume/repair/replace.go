package repair

import (
	"context"
	"slices"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair/rebuild"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
)

// ReplaceRequest is an operator's request for new bricks in one subvolume.
type ReplaceRequest struct {
	Bricks []BrickChange
	Filter placement.Filter
	// Force gives up the data that only the old bricks have.
	Force bool
}

// Replace records a replacement in v, as snap has it. It is safe to repeat.
func (r *Repairer) Replace(ctx context.Context, snap *store.Snapshot, v state.Volume, req ReplaceRequest) error {
	wanted, planned := req.Bricks, replacement{by: rebuild.ByOperator, filter: req.Filter}
	if req.Force {
		planned.by = rebuild.ByForce
	}
	if slices.ContainsFunc(wanted, BrickChange.isNamed) {
		if err := snap.RequireFormat(2, "a replacement by a named directory"); err != nil {
			return err
		}
	}
	s, err := viewOf(snap, v, wanted)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(wanted, func(w BrickChange) bool { return len(s.slotsAt(w.From)) > 0 }) {
		// A pass over each brick finds storage that has only just gone.
		s = look(ctx, r.cfg.Peers, s, wire.Query{Converge: true, Usage: true})
	}
	chosen, named, err := s.choose(wanted)
	if err != nil {
		return err
	}
	if len(chosen) == 0 {
		return r.repeat(ctx, s, planned.by)
	}
	planned.subvolView, planned.leaving, planned.named = s, s.WithAbsent(chosen), named
	for _, slot := range planned.leaving {
		if owner, _ := snap.Peer(slot.PeerID); owner.Maintenance && !slices.Contains(chosen, slot) && planned.by != rebuild.ByForce {
			return rebuild.Blocked(api.ReasonRepairHeld,
				"the brick of %s on %s is absent too and would be replaced with it, but %[2]s is in maintenance; bring it back, or set \"force\"",
				s.Name, owner.Name)
		}
	}
	return r.execute(ctx, planned, func(c *store.Change) error { return refuseWhilePaused(c, v, planned.by) })
}

// refuseWhilePaused keeps a brick from being given up for one that would stay empty.
func refuseWhilePaused(c *store.Change, v state.Volume, by rebuild.Requester) error {
	if by == rebuild.ByForce || !c.Paused(state.JobRebuild, v.ID) {
		return nil
	}
	return rebuild.Blocked(api.ReasonRepairHeld, "%s, so a new brick would stay empty; %s", rebuildPaused(v.Name), resumeAdvice)
}

// repeat serves a request for a replacement that is under way. Force makes it
// final. Otherwise it now counts as asked for, even if repair began it.
func (r *Repairer) repeat(ctx context.Context, s subvolView, by rebuild.Requester) error {
	if !slices.ContainsFunc(s.Tentative(), func(m state.Move) bool { return by == rebuild.ByForce || !m.Asked }) {
		return nil
	}
	return r.commit(ctx, s, func(sv *state.Subvol, _ rebuild.Txn) {
		tentative := sv.Tentative()
		*sv = sv.Confirmed()
		if by == rebuild.ByForce {
			return
		}
		for _, m := range tentative {
			m.Asked = true
			sv.Moves = append(sv.Moves, m)
		}
	})
}
