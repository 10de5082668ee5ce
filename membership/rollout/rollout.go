// Package rollout restarts the pool's daemons one at a time. The leader names each
// peer in the rollout's record, and that peer restarts itself.
package rollout

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/membership/lifetime"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// restartTimeout is how long a restarting peer may be silent before the rollout
// is called blocked.
const restartTimeout = 30 * time.Second

// State is how far a rollout has come.
type State string

// The states of a rollout.
const (
	Idle    State = "Idle"
	Running State = "Running"
	Blocked State = "Blocked"
	Done    State = "Done"
)

// Probes says what is known of the other daemons.
type Probes interface {
	Status(peer uuid.UUID) mesh.PeerStatus
	Statuses() map[uuid.UUID]mesh.PeerStatus
}

// Voters describes the store's members: Cluster from the heartbeats, Examine from
// probes made now, and ExamineCaughtUp after a short wait for one that has restarted.
type Voters interface {
	Cluster(snap *store.Snapshot, answers bool) quorum.Cluster
	Examine(ctx context.Context, snap *store.Snapshot, answers bool) quorum.Cluster
	ExamineCaughtUp(ctx context.Context, snap *store.Snapshot, answers bool) quorum.Cluster
}

// Config is what a Coordinator and a Restarter need.
type Config struct {
	Self uuid.UUID
	// Run is new at each start of the daemon.
	Run uuid.UUID
	// External is set if the etcd is the operator's, so that no restart takes a voter away.
	External bool
	// CheckRestart says why the program and the configuration that are on
	// disk now would not start.
	CheckRestart func(context.Context) error
	Store        *store.Store
	Probes       Probes
	Voters       Voters
	Lifetime     *lifetime.Lifetime
	Metrics      *controller.Metrics
}

// mayRestart says why the store cannot do without a daemon now.
func (cfg Config) mayRestart(c quorum.Cluster) error {
	if cfg.External && c.Answers {
		return nil
	}
	return c.MayDisrupt()
}

// Coordinator starts rollouts, reports on them and, on the leader, moves them from
// peer to peer. All their progress is in the store.
type Coordinator struct {
	cfg Config
}

// NewCoordinator returns a Coordinator.
func NewCoordinator(cfg Config) *Coordinator { return &Coordinator{cfg: cfg} }

// Start begins to restart every daemon. One that is under way goes on,
// in the given scope.
func (co *Coordinator) Start(ctx context.Context, scope state.RolloutScope) (*store.Snapshot, error) {
	return co.cfg.Store.Update(ctx, func(c *store.Change) error {
		if r, _ := c.Rollout(); r.Finished() || r.RolloutScope != scope {
			c.Put(rescope(r, scope, c.Peers(), time.Now()))
		}
		return nil
	})
}

// rescope has every peer wait for a restart, unless those that they have had in a
// rollout that is under way cover the new scope too.
func rescope(r state.Rollout, scope state.RolloutScope, peers []state.Peer, now time.Time) state.Rollout {
	if r.Finished() || (scope.Bricks && !r.Bricks) {
		r = state.Rollout{Started: now, Current: r.Current, Run: r.Run, Since: r.Since}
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

// Progress says which peers a rollout has dealt with.
func Progress(r state.Rollout) string {
	progress := fmt.Sprintf("%d restarted", r.Done)
	if len(r.Skipped) > 0 {
		progress += "; skipped, being offline: " + strings.Join(r.Skipped, ", ")
	}
	return progress
}

// Status says how the rollout in a snapshot stands.
func (co *Coordinator) Status(ctx context.Context, snap *store.Snapshot, stale bool) (State, string) {
	r, ok := snap.Rollout()
	progress := Progress(r)
	switch {
	case !ok:
		return Idle, "no rollout has been asked for"
	case r.Finished():
		return Done, progress
	case Paused(snap) && (r.Current == uuid.Nil || co.cfg.Probes.Status(r.Current).Reachable):
		return Blocked, fmt.Sprintf("the rollout is paused; `glustercli job resume` lets it go on (%s)", progress)
	case r.Current != uuid.Nil:
		peer, _ := snap.Peer(r.Current)
		seen := co.cfg.Probes.Status(r.Current)
		if seen.Reachable && seen.RestartProblem != "" {
			return Blocked, fmt.Sprintf("%s does not restart: %s (%s)", peer.Name, seen.RestartProblem, progress)
		}
		if seen.Reachable && r.Held != "" {
			return Blocked, fmt.Sprintf("%s does not restart its bricks yet: %s (%s)", peer.Name, r.Held, progress)
		}
		// A peer that answers is back, or is still making the checks before its restart.
		if answers := seen.Quorate && seen.Reachable; !answers && time.Since(r.Since) > restartTimeout {
			return Blocked, fmt.Sprintf("%s has not come back from its restart; start it or remove it (%s)", peer.Name, progress)
		}
		return Running, fmt.Sprintf("restarting %s (%s)", peer.Name, progress)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if err := co.cfg.mayRestart(co.cfg.Voters.ExamineCaughtUp(ctx, snap, !stale)); err != nil {
		return Blocked, fmt.Sprintf("%v; it goes on by itself once that is mended (%s)", err, progress)
	}
	return Running, progress
}
