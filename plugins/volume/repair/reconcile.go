package repair

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair/rebuild"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// reconcileVolume takes a step for each subvolume of a volume, and returns the pause
// before the next look, which is the given one if nothing is under way.
func (r *Repairer) reconcileVolume(
	ctx context.Context, name string, policy repairPolicy, emptySince map[string]time.Time, pause time.Duration,
) (_ time.Duration, failure error) {
	var general transaction.Answers
	// Ids rise along the list, which may change between two steps.
	for from := state.SubvolID(0); ; {
		snap, err := r.cfg.Store.Sync(ctx)
		if err != nil {
			return pause, err
		}
		v, _ := snap.Volume(name)
		next := slices.IndexFunc(v.Subvols, func(sv state.Subvol) bool { return sv.ID() >= from })
		if v.Pending || next < 0 {
			return pause, failure
		}
		if general == nil {
			general = reports(ctx, r.cfg.Peers, wire.Query{Revision: snap.Revision, Usage: true}, v)
		}
		s := newView(snap, v, v.Subvols[next]).with(general)
		from = s.ID() + 1
		if s.Rebuild.Active() {
			pause = min(pause, repairTick)
		}
		err = r.record(ctx, s, r.reconcileSubvol(ctx, s, policy, emptySince))
		switch {
		case errors.Is(err, ErrConflict):
			pause = 0
		case err != nil && ctx.Err() == nil:
			failure = err
			r.cfg.Log.WithField("volume", name).WithError(err).Warn("cannot go on with the repair yet")
		}
	}
}

// reconcileSubvol returns a BlockedError, ErrConflict after a commit, or another failure.
func (r *Repairer) reconcileSubvol(ctx context.Context, s subvolView, policy repairPolicy, emptySince map[string]time.Time) error {
	if s.paused() {
		// No brick is replaced either, since its successor would stay empty.
		return r.advance(ctx, s, emptySince)
	}
	leaving, held := policy.need(s)
	if held == nil && len(leaving) > 0 {
		held = r.begin(ctx, replacement{
			subvolView: s, leaving: leaving, by: rebuild.ByRepair, filter: policy.limitsOf(s, leaving), named: policy.destinationsOf(s, leaving),
		})
	}
	switch {
	case errors.Is(held, errBusy):
		return nil // Its turn comes by itself.
	case errors.Is(held, ErrConflict):
		return held
	}
	err := r.advance(ctx, s, emptySince)
	if errors.Is(err, ErrConflict) {
		return err
	}
	return cmp.Or(held, err)
}

// advance takes the next step of a subvolume's rebuild, if it has one. It returns
// ErrConflict after a commit too, since the view is then out of date.
func (r *Repairer) advance(ctx context.Context, s subvolView, emptySince map[string]time.Time) error {
	action := nextStep(ctx, r.cfg.Peers, s, emptySince[s.Name])
	emptySince[s.Name] = action.EmptySince
	if action.Verb != rebuild.Commit {
		return action.Blocked
	}
	r.log(s, action.Log)
	err := cmp.Or(r.commit(ctx, s, action.Change), ErrConflict)
	if errors.Is(err, ErrConflict) {
		delete(emptySince, s.Name)
	}
	return err
}

func (r *Repairer) log(s subvolView, line rebuild.Log) {
	log := r.cfg.Log.WithField("volume", s.Volume.Name)
	if line.Slots != nil {
		log = log.WithField("slots", line.Slots)
	}
	switch {
	case line.Warning:
		log.Warn(line.Message)
	case line.Message != "":
		log.Info(line.Message)
	}
}

// commit changes a view's subvolume, if that is still as it was seen.
func (r *Repairer) commit(ctx context.Context, s subvolView, change func(*state.Subvol, rebuild.Txn)) error {
	_, err := r.cfg.Store.Update(ctx, func(c *store.Change) error { return s.apply(c, change) })
	return err
}

// record keeps what blocks a subvolume in its record, where every peer's answers
// can show it. It writes only if that has changed. Other errors are returned.
func (r *Repairer) record(ctx context.Context, s subvolView, outcome error) error {
	var blocked BlockedError
	if outcome != nil && !errors.As(outcome, &blocked) {
		return outcome
	}
	if state.Blocked(blocked) == s.Blocked {
		return nil
	}
	if outcome != nil {
		r.cfg.Log.WithField("volume", s.Volume.Name).Warn(blocked.Message)
	}
	err := r.commit(ctx, s, func(sv *state.Subvol, _ rebuild.Txn) { sv.Blocked = state.Blocked(blocked) })
	if errors.Is(err, ErrConflict) {
		return nil
	}
	return err
}

// begin starts a rebuild if there is room for one more.
func (r *Repairer) begin(ctx context.Context, s replacement) error {
	room := func(snap *store.Snapshot) error {
		if !s.Rebuild.Active() && rebuilding(snap) >= maxRebuilds {
			return errBusy
		}
		return nil
	}
	if err := room(s.snap); err != nil {
		return err
	}
	// The lock is taken only for the commit, and held until that has ended.
	locked := false
	defer func() {
		if locked {
			r.beginning.Unlock()
		}
	}()
	err := r.execute(ctx, s, func(c *store.Change) error {
		if c.Paused(state.JobRebuild, s.Volume.ID) {
			return ErrConflict
		}
		for _, slot := range s.leaving {
			// An operator may have called the move off meanwhile.
			then, _ := s.snap.Peer(slot.PeerID)
			now, _ := c.Peer(slot.PeerID)
			if now.Maintenance != then.Maintenance || draining(c.Snapshot, slot.BrickRef) != draining(s.snap, slot.BrickRef) {
				return ErrConflict
			}
			c.Keep(state.Peer{ID: slot.PeerID})
			b, _ := c.Brick(slot.BrickRef)
			c.KeepJobsOf(state.JobDrain, slot.PeerID)
			c.KeepJobsOf(state.JobDrain, b.DeviceID)
		}
		if !locked {
			if !r.beginning.TryLock() {
				return ErrConflict
			}
			locked = true
		}
		return room(r.cfg.Store.Snapshot())
	})
	if err != nil {
		return err
	}
	return ErrConflict
}
