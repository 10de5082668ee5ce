package cluster

import (
	"context"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/membership/rollout"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store/storetest"
)

func TestAPauseHoldsARestartOfBricksUnlessThatHasBegun(t *testing.T) {
	self := uuid.New()
	records := storetest.Start(t,
		state.Peer{ID: self}, state.Rollout{ID: uuid.New(), Current: self, Run: uuid.New(), RolloutScope: state.RolloutScope{Bricks: true}},
	).Store(self)
	job := state.Job{ID: uuid.New(), Kind: state.JobRollout, Subject: records.Snapshot().Pool().ID}
	setPaused := func(paused bool) {
		job.Paused = paused
		storetest.Put(t, records, job)
	}
	restarts := 0
	restarter := NewBrickRestarter(BrickRestarterConfig{Self: self, Run: uuid.New(), Store: records, Restart: func(context.Context) error {
		restarts++
		setPaused(true)
		return nil
	}})
	reconcile := func() state.Rollout {
		_, err := restarter.reconcile(t.Context(), controller.Only{})
		require.NoError(t, err)
		r, _ := records.Snapshot().Rollout()
		return r
	}

	before, _ := records.Snapshot().Rollout()
	setPaused(true)
	require.ErrorIs(t, restarter.restart(t.Context()), rollout.ErrNotDue, "a look that was under way")
	require.Equal(t, before, reconcile())
	require.Zero(t, restarts)

	setPaused(false)
	require.True(t, reconcile().Restarted)
	require.Equal(t, 1, restarts)
}
