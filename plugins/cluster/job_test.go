package cluster

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/job"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestARolloutIsOneJobThroughAChangeOfScopeAndSaysHowItEnded(t *testing.T) {
	tracker, now := job.Tracker{RolloutJobs{}}, time.Unix(1e9, 0)
	snap := store.NewSnapshot(state.Pool{ID: uuid.New(), Format: state.JobFormat})
	commit := func(plan func(*store.Change)) state.Job {
		c := store.NewChange(snap)
		plan(c)
		now = now.Add(time.Second)
		tracker.Track(c, now)
		snap = c.Snapshot
		jobs := tracker.List(snap, now)
		return jobs[len(jobs)-1]
	}
	put := func(r state.Rollout) state.Job {
		r.ID = uuid.New()
		return commit(func(c *store.Change) { c.Put(r) })
	}
	a, b := uuid.New(), uuid.New()
	begun := put(state.Rollout{Waiting: []uuid.UUID{a, b}})
	require.Equal(t, 2, begun.Total)
	require.Equal(t, begun, put(state.Rollout{Current: a, Waiting: []uuid.UUID{b}}))
	require.Equal(t, 1, put(state.Rollout{Waiting: []uuid.UUID{b}, Done: 1}).Done)
	ended := put(state.Rollout{Done: 1, Skipped: []string{"b"}})
	require.Equal(t, begun.ID, ended.ID)
	require.Equal(t, state.JobOutcome{Message: "1 restarted; skipped, being offline: b"}, ended.Outcome)

	put(state.Rollout{Waiting: []uuid.UUID{a}})
	require.True(t, commit(func(c *store.Change) { c.Delete(state.Rollout{}) }).Outcome.Failed)
}
