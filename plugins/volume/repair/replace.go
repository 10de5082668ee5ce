package repair

import (
	"cmp"
	"context"
	"slices"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/candidate"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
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
	wanted, planned := req.Bricks, replacement{by: ByOperator, filter: req.Filter}
	if req.Force {
		planned.by = ByForce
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
		s = r.look(ctx, s, wire.Query{Converge: true, Usage: true})
	}
	chosen, named, err := s.choose(wanted)
	if err != nil {
		return err
	}
	if len(chosen) == 0 {
		return r.repeat(ctx, s, planned.by)
	}
	planned.subvolView, planned.leaving, planned.named = s, s.withAbsent(chosen), named
	for _, slot := range planned.leaving {
		if owner, _ := snap.Peer(slot.PeerID); owner.Maintenance && !slices.Contains(chosen, slot) && planned.by != ByForce {
			return blocked(api.ReasonRepairHeld,
				"the brick of %s on %s is absent too and would be replaced with it, but %[2]s is in maintenance; bring it back, or set \"force\"",
				s.subvol().Name, owner.Name)
		}
	}
	return r.execute(ctx, planned, func(*store.Change) error { return nil })
}

// repeat serves a request for a replacement that is under way. Force makes it
// final. Otherwise it now counts as asked for, even if repair began it.
func (r *Repairer) repeat(ctx context.Context, s subvolView, by Requester) error {
	if !slices.ContainsFunc(s.subvol().Tentative(), func(m state.Move) bool { return by == ByForce || !m.Asked }) {
		return nil
	}
	return r.commit(ctx, s, func(_ *store.Change, sv *state.Subvol) {
		tentative := sv.Tentative()
		*sv = sv.Confirmed()
		if by == ByForce {
			return
		}
		for _, m := range tentative {
			m.Asked = true
			sv.Moves = append(sv.Moves, m)
		}
	})
}

// execute examines the survivors of a replacement, and commits it if that is safe and
// guard agrees. It is the one way in which a slot gets a new brick.
func (r *Repairer) execute(ctx context.Context, s replacement, guard func(*store.Change) error) error {
	outages := candidate.Outages{Devices: r.cfg.Finder.FailedDevices(ctx)}
	candidates := func(snap *store.Snapshot) []placement.Candidate { return r.cfg.Finder.List(snap, outages) }
	if s.noSourceLeft(s.leaving) {
		if err := s.permitLoss(s.leaving, s.by); err != nil {
			return err
		}
	}
	// Examining reads whole backlogs, so first see that there is a place.
	if len(s.named) < len(s.leaving) {
		s.held = r.measureContents(ctx, s.subvolView)
	}
	trial := store.NewChange(s.snap)
	if err := s.write(trial, candidates); err != nil {
		return err
	}
	if err := r.checkSuccessors(ctx, s, trial.Snapshot); err != nil {
		return err
	}
	noRoom := r.checkRoom(ctx, s.plannedCopies(), s.by == ByForce)
	if !s.needsNoData(s.leaving) && s.by != ByForce {
		s.subvolView, _ = r.examine(ctx, s.subvolView, s.leaving)
	}
	// A lack of room may advise force, so data that force would give up is told of first.
	if err := cmp.Or(s.permit(s.leaving, s.by), noRoom); err != nil {
		return err
	}
	if err := r.checkLocks(ctx, s); err != nil {
		return err
	}
	_, err := r.cfg.Store.Update(ctx, func(c *store.Change) error {
		if err := guard(c); err != nil {
			return err
		}
		return s.write(c, candidates)
	})
	if err == nil {
		r.cfg.Log.WithField("volume", s.v.Name).WithField("slots", namesOf(s.leaving)).Infof("replacing the brick on %s", s.peersOf(s.leaving))
	}
	return err
}

// checkLocks holds back the replacement of a working brick that an application's
// lock cannot do without. A new brick gets the data, but none of the locks.
func (r *Repairer) checkLocks(ctx context.Context, s replacement) error {
	serving := where(s.leaving, func(slot state.Slot) bool { return s.condition(slot) == working })
	if s.by == ByForce || s.v.State != state.Started || len(serving) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	if lost := health.LocksLostWith(ctx, r.cfg.Peers, []state.Volume{s.v}, serving); len(lost) > 0 {
		return blocked(api.ReasonRepairHeld, "%s; the brick on %s can be replaced once that program has closed the file or ended",
			lost[0], s.peersOf(serving))
	}
	return nil
}
