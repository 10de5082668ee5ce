package membership

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// restartTimeout is how long a restarting peer may be silent before the rollout
// is called blocked.
const restartTimeout = 30 * time.Second

// RolloutState is how far a rollout has come.
type RolloutState string

// The states of a rollout.
const (
	RolloutIdle    RolloutState = "Idle"
	RolloutRunning RolloutState = "Running"
	RolloutBlocked RolloutState = "Blocked"
	RolloutDone    RolloutState = "Done"
)

// StartRollout begins to restart every daemon. One that is under way goes on,
// in the given scope.
func (n *Node) StartRollout(ctx context.Context, scope state.RolloutScope) (*store.Snapshot, error) {
	return n.store.Update(ctx, func(c *store.Change) error {
		if r, _ := c.Rollout(); r.Finished() || r.RolloutScope != scope {
			c.Put(rescope(r, scope, c.Peers(), time.Now()))
		}
		return nil
	})
}

// rescope gives every peer a turn, unless the turns that they have had in a
// rollout that is under way cover the new scope too.
func rescope(r state.Rollout, scope state.RolloutScope, peers []state.Peer, now time.Time) state.Rollout {
	if r.Finished() || (scope.Bricks && !r.Bricks) {
		r = state.Rollout{Started: now, Current: r.Current, Run: r.Run, Turn: r.Turn}
		for _, p := range peers {
			if p.ID != r.Current {
				r.Waiting = append(r.Waiting, p.ID)
			}
		}
	}
	// The new id voids a step that was decided for the old scope.
	r.ID, r.RolloutScope, r.Held = uuid.New(), scope, ""
	return r
}

// Rollout says how the rollout in a snapshot stands.
func (n *Node) Rollout(ctx context.Context, snap *store.Snapshot, stale bool) (RolloutState, string) {
	r, ok := snap.Rollout()
	progress := fmt.Sprintf("%d restarted", r.Done)
	if len(r.Skipped) > 0 {
		progress += "; skipped, being offline: " + strings.Join(r.Skipped, ", ")
	}
	switch {
	case !ok:
		return RolloutIdle, "no rollout has been asked for"
	case r.Finished():
		return RolloutDone, progress
	case r.Current != uuid.Nil:
		peer, _ := snap.Peer(r.Current)
		seen := n.mesh.Status(r.Current)
		if seen.Reachable && seen.RestartProblem != "" {
			return RolloutBlocked, fmt.Sprintf("%s does not restart: %s (%s)", peer.Name, seen.RestartProblem, progress)
		}
		if seen.Reachable && r.Held != "" {
			return RolloutBlocked, fmt.Sprintf("%s does not restart its bricks yet: %s (%s)", peer.Name, r.Held, progress)
		}
		if back := seen.Quorate && seen.Reachable && seen.Run != r.Run; !back && time.Since(r.Turn) > restartTimeout {
			return RolloutBlocked, fmt.Sprintf("%s has not come back from its restart; start it or remove it (%s)", peer.Name, progress)
		}
		return RolloutRunning, fmt.Sprintf("restarting %s (%s)", peer.Name, progress)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if err := n.mayRestart(n.ExamineSettled(ctx, snap, !stale)); err != nil {
		return RolloutBlocked, fmt.Sprintf("%v; it goes on by itself once that is mended (%s)", err, progress)
	}
	return RolloutRunning, progress
}

func (n *Node) mayRestart(c quorum.Council) error {
	if n.outside != nil && c.Answers {
		return nil
	}
	return c.MayDisrupt()
}

// driveRollout ends a turn that is over, or gives the next.
func (s *steward) driveRollout(ctx context.Context) (bool, error) {
	snap := s.store.Snapshot()
	before, ok := snap.Rollout()
	if !ok || before.Finished() {
		return false, nil
	}
	after := before
	if before.Current != uuid.Nil {
		_, stays := snap.Peer(before.Current)
		if stays && (!s.isBack(snap, before) || (before.Bricks && !before.Restarted)) {
			return false, nil
		}
		after.Current, after.Run, after.Restarted, after.Held = uuid.Nil, uuid.Nil, false, ""
		if stays {
			after.Done++
		}
	} else {
		if s.mayRestart(s.council(snap, true)) != nil {
			return false, nil
		}
		if s.mayRestart(s.Examine(ctx, snap, true)) != nil {
			return false, nil
		}
		if after, ok = nextTurn(snap, before, s.self, s.mesh.Statuses(), time.Now()); !ok {
			return false, nil
		}
	}
	_, err := s.store.Update(ctx, func(c *store.Change) error {
		if now, _ := c.Rollout(); now.ID == before.ID && now.Current == before.Current && len(now.Waiting) == len(before.Waiting) {
			c.Put(after)
			// Whoever sees an upgrade done can use what it brought.
			c.RaiseFormat()
		}
		return nil
	})
	return true, err
}

// isBack reports whether the peer whose turn it is runs anew, and does again
// all that it did before.
func (s *steward) isBack(snap *store.Snapshot, r state.Rollout) bool {
	seen := s.mesh.Status(r.Current)
	lease, _ := snap.Lease(r.Current)
	peer, _ := snap.Peer(r.Current)
	_, seated := snap.Seat(r.Current)
	return seen.Reachable && seen.Run != r.Run && lease.Run == seen.Run && seen.Quorate &&
		peer.Presence == seen.Presence && (!seated || seen.Member.Serving)
}

// nextTurn leaves the steward for last, so that the store changes its leader
// once. Only a peer that answered its latest probe gets a turn, since one that
// has just died would hold it for good. A peer that is offline to the end is
// skipped: it runs what is on its disk when it starts. ok is false while it is
// too early to tell.
func nextTurn(snap *store.Snapshot, r state.Rollout, steward uuid.UUID, seen map[uuid.UUID]mesh.PeerStatus, now time.Time) (_ state.Rollout, ok bool) {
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
	i := slices.IndexFunc(up, func(id uuid.UUID) bool { return seen[id].Prompt && (id != steward || len(up) == 1) })
	if i < 0 {
		return r, false
	}
	r.Current, r.Run, r.Turn = up[i], seen[up[i]].Run, now
	r.Waiting = slices.DeleteFunc(slices.Clone(r.Waiting), func(id uuid.UUID) bool { return id == r.Current })
	return r, true
}

// takeTurns restarts this daemon when its turn comes. It checks the guard once
// more, since it may hear of its turn late, and it does not give up a daemon
// that works for one that would not start.
func (n *Node) takeTurns(ctx context.Context) error {
	myTurn := func(snap *store.Snapshot) bool {
		r, _ := snap.Rollout()
		return r.Current == n.self && r.Run == n.cfg.Run
	}
	for {
		if _, err := n.store.Wait(ctx, myTurn); err != nil {
			return err
		}
		snap, err := n.store.Sync(ctx)
		if err == nil && !myTurn(snap) {
			continue
		}
		if err == nil {
			err = n.cfg.CheckRestart(ctx)
		}
		if err == nil {
			err = n.mayRestart(n.Examine(ctx, snap, true))
		}
		if err == nil {
			n.restartProblem.Store("")
			return fmt.Errorf("%w: it is this peer's turn in a rollout", ErrRestart)
		}
		n.restartProblem.Store(err.Error())
		if !wake.After(ctx, time.Second) {
			return nil
		}
	}
}
