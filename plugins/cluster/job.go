package cluster

import (
	"context"

	"github.com/bricklayer-storage/bricklayer/job"
	"github.com/bricklayer-storage/bricklayer/membership/rollout"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// RolloutJobs shows rollouts as jobs. One whose scope changes stays the same job.
type RolloutJobs struct {
	Rollouts *rollout.Coordinator
	// Leader names the peer that leads, or returns "".
	Leader func(*store.Snapshot) string
}

// Name is part of job.Kind.
func (RolloutJobs) Name() state.JobKind { return state.JobRollout }

// Unit is part of job.Kind.
func (RolloutJobs) Unit() string { return "peers" }

// Changed is part of job.Kind.
func (k RolloutJobs) Changed(_, after *store.Snapshot, record any) []job.Subject {
	if _, ok := record.(state.Rollout); !ok {
		return nil
	}
	return k.Subjects(after)
}

// Subjects is part of job.Kind.
func (RolloutJobs) Subjects(snap *store.Snapshot) []job.Subject {
	return []job.Subject{{ID: snap.Pool().ID}}
}

// Work is part of job.Kind.
func (RolloutJobs) Work(snap *store.Snapshot, _ job.Subject) job.Work {
	r, _ := snap.Rollout()
	if r.Finished() {
		return job.Work{}
	}
	return job.Work{Phase: job.UnderWay, Left: r.Left()}
}

// Outcome is part of job.Kind.
func (RolloutJobs) Outcome(_, after *store.Snapshot, _ job.Subject) state.JobOutcome {
	r, kept := after.Rollout()
	if !kept {
		return job.Failure("a recovery of the pool ended it")
	}
	return state.JobOutcome{Message: rollout.Progress(r)}
}

// Describe is part of job.Kind.
func (k RolloutJobs) Describe(ctx context.Context, snap *store.Snapshot, stale bool, _ []job.Subject) []job.Status {
	r, _ := snap.Rollout()
	current, _ := snap.Peer(r.Current)
	standing, message := k.Rollouts.Status(ctx, snap, stale)
	return []job.Status{{Blocked: standing == rollout.Blocked, Message: message, Owner: k.Leader(snap), Target: current.Name}}
}
