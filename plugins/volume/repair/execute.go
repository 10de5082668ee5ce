package repair

import (
	"cmp"
	"context"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/candidate"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair/rebuild"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// execute examines the survivors of a replacement, and commits it if that is safe and
// guard agrees. It is the one way in which a slot gets a new brick.
func (r *Repairer) execute(ctx context.Context, s replacement, guard func(*store.Change) error) error {
	outages := candidate.Outages{Devices: r.cfg.Finder.FailedDevices(ctx)}
	candidates := func(snap *store.Snapshot) []placement.Candidate { return r.cfg.Finder.List(snap, outages) }
	if s.NoSourceLeft(s.leaving) {
		// There is nothing to examine.
		if err := s.Permit(s.leaving, s.by); err != nil {
			return err
		}
	}
	// Examining reads whole backlogs, so first see that there is a place.
	if len(s.named) < len(s.leaving) {
		s.held = measureContents(ctx, r.cfg.Peers, s.subvolView)
	}
	trial := store.NewChange(s.snap)
	if err := s.write(trial, candidates); err != nil {
		return err
	}
	if err := checkSuccessors(ctx, r.cfg.Peers, s, trial.Snapshot); err != nil {
		return err
	}
	noRoom := checkRoom(ctx, r.cfg.Peers, s.plannedCopies(), s.by == rebuild.ByForce)
	if !s.NeedsNoData(s.leaving) && s.by != rebuild.ByForce {
		s.subvolView = examine(ctx, r.cfg.Peers, s.subvolView, s.leaving)
	}
	// A lack of room may advise force, so data that force would give up is told of first.
	if err := cmp.Or(s.Permit(s.leaving, s.by), noRoom); err != nil {
		return err
	}
	if err := checkLocks(ctx, r.cfg.Peers, s); err != nil {
		return err
	}
	_, err := r.cfg.Store.Update(ctx, func(c *store.Change) error {
		if err := guard(c); err != nil {
			return err
		}
		return s.write(c, candidates)
	})
	if err == nil {
		r.cfg.Log.WithField("volume", s.Volume.Name).WithField("slots", rebuild.Names(s.leaving)).
			Infof("replacing the brick on %s", s.PeersOf(s.leaving))
	}
	return err
}

// checkLocks holds back the replacement of a working brick that an application's
// lock cannot do without. A new brick gets the data, but none of the locks.
func checkLocks(ctx context.Context, peers transaction.Peers, s replacement) error {
	serving := rebuild.Where(s.leaving, s.Works)
	if s.by == rebuild.ByForce || s.Volume.State != state.Started || len(serving) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, rebuild.AskTimeout)
	defer cancel()
	if lost := health.LocksLostWith(ctx, peers, []state.Volume{s.Volume}, serving); len(lost) > 0 {
		return rebuild.Blocked(api.ReasonRepairHeld, "%s; the brick on %s can be replaced once that program has closed the file or ended",
			lost[0], s.PeersOf(serving))
	}
	return nil
}
