package store_test

import (
	"errors"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/store/storetest"
)

func TestACommitThatFoundNoPauseIsPlannedAgainIfOneLandsFirst(t *testing.T) {
	etcd := storetest.Start(t)
	worker, operator := etcd.Store(uuid.New()), etcd.Store(uuid.New())
	job := state.Job{ID: uuid.New(), Kind: state.JobRebuild, Subject: uuid.New(), Paused: true}
	paused := errors.New("paused")
	_, err := worker.Update(t.Context(), func(c *store.Change) error {
		if c.Paused(job.Kind, job.Subject) {
			return paused
		}
		storetest.Put(t, operator, job)
		c.Put(state.Volume{Name: "v"})
		return nil
	})
	require.ErrorIs(t, err, paused)
}

func TestRecordsAreDerivedWhenAPoolIsFoundedToo(t *testing.T) {
	cfg := storetest.Start(t).Config(uuid.New())
	cfg.Epoch.Generation++
	founder := store.Open(cfg)
	job := state.Job{ID: uuid.New(), Kind: state.JobDrain, Subject: uuid.New()}
	founder.AfterEachPlan(func(c *store.Change) { c.Put(job) })
	require.NoError(t, founder.Found(t.Context(), func(c *store.Change) {
		c.Put(state.Pool{Format: state.Format, ID: cfg.Epoch.Pool, Generation: cfg.Epoch.Generation})
	}))
	require.Equal(t, []state.Job{job}, storetest.Run(t, founder).Snapshot().Jobs())
}
