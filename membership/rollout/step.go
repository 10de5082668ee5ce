package rollout

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// Step is for the leader. It notes that the current peer is back, or names the next,
// and reports whether it tried to.
func (co *Coordinator) Step(ctx context.Context) (bool, error) {
	snap := co.cfg.Store.Snapshot()
	before, ok := snap.Rollout()
	if !ok || before.Finished() {
		return false, nil
	}
	after := before
	if before.Current != uuid.Nil {
		_, stays := snap.Peer(before.Current)
		if stays && (!co.isBack(snap, before) || (before.Bricks && !before.Restarted)) {
			return false, nil
		}
		after.Current, after.Run, after.Restarted, after.Held = uuid.Nil, uuid.Nil, false, ""
		if stays {
			after.Done++
		}
	} else {
		if Paused(snap) || co.cfg.mayRestart(co.cfg.Voters.Cluster(snap, true)) != nil {
			return false, nil
		}
		if co.cfg.mayRestart(co.cfg.Voters.Examine(ctx, snap, true)) != nil {
			return false, nil
		}
		after, ok = nextPeer(snap, before, co.cfg.Self, co.cfg.Probes.Statuses(), time.Now())
		if !ok {
			return false, nil
		}
	}
	_, err := co.cfg.Store.Update(ctx, func(c *store.Change) error {
		// A pause that lands while the voters are examined, or this commit is planned, counts too.
		if before.Current == uuid.Nil && c.Paused(state.JobRollout, c.Pool().ID) {
			return nil
		}
		if now, _ := c.Rollout(); now.ID == before.ID && now.Current == before.Current && len(now.Waiting) == len(before.Waiting) {
			c.Put(after)
			// Whoever sees an upgrade done can use what it brought.
			c.RaiseFormat()
		}
		return nil
	})
	return true, err
}

// isBack reports whether the current peer runs anew, and does again
// all that it did before.
func (co *Coordinator) isBack(snap *store.Snapshot, r state.Rollout) bool {
	seen := co.cfg.Probes.Status(r.Current)
	lease, _ := snap.Lease(r.Current)
	peer, _ := snap.Peer(r.Current)
	_, seated := snap.Seat(r.Current)
	return seen.Reachable && seen.Run != r.Run && lease.Run == seen.Run && seen.Quorate &&
		peer.Presence == seen.Presence && (!seated || seen.Member.Serving)
}

// nextPeer leaves the leader for last, so that the store changes its leader
// once. Only a peer that answered its latest probe is named, since one that
// has just died would hold the rollout for good. A peer that is offline to the end is
// skipped: it runs what is on its disk when it starts. ok is false while it is
// too early to tell.
func nextPeer(
	snap *store.Snapshot, r state.Rollout, leader uuid.UUID, seen map[uuid.UUID]mesh.PeerStatus, now time.Time,
) (_ state.Rollout, ok bool) {
	up := slices.DeleteFunc(slices.Clone(r.Waiting), func(id uuid.UUID) bool { return !seen[id].Reachable })
	if len(up) == 0 {
		for _, id := range r.Waiting {
			if peer, ok := snap.Peer(id); ok {
				r.Skipped = append(slices.Clip(r.Skipped), peer.Name)
			}
		}
		r.Waiting = nil
		return r, true
	}
	i := slices.IndexFunc(up, func(id uuid.UUID) bool { return seen[id].Prompt && (id != leader || len(up) == 1) })
	if i < 0 {
		return r, false
	}
	r.Current, r.Run, r.Since = up[i], seen[up[i]].Run, now
	r.Waiting = slices.DeleteFunc(slices.Clone(r.Waiting), func(id uuid.UUID) bool { return id == r.Current })
	return r, true
}
