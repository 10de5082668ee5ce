package rebalance

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/brick/fake"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/store/storetest"
)

func TestAVolumeThatLacksLinkFilesGetsAFixThatChangesLayoutsOnlyForShards(t *testing.T) {
	v := state.Volume{State: state.Started, Subvols: make([]state.Subvol, 2)}
	assert.False(t, layoutDue(v))
	v.Scattered = true
	assert.True(t, layoutDue(v))
	assert.Equal(t, state.WalkLink, lateFix(v).Walk)
	v.Options = map[string]string{"features/shard.shard": "on"}
	assert.Equal(t, state.WalkFix, lateFix(v).Walk)
	v.Linked = true
	assert.False(t, layoutDue(v))
}

func TestNoNameIsLookedUpWhileAHealCouldDestroyAFile(t *testing.T) {
	for bricks, cause := range map[string]string{"uuu": "", "-xu": "", "uuh": "a file has no name", "-xx": "no brick"} {
		if err := lookupsHeld(fake.Reports(state.Disperse, bricks)); cause == "" {
			assert.NoError(t, err, bricks)
		} else {
			assert.ErrorContains(t, err, cause, bricks)
		}
	}
	assert.NoError(t, lookupsHeld(fake.Reports(state.Replicate, "-xx")))
}

func TestAPausedFixStopsAtItsLastCheckpointAndGoesOnWhenResumed(t *testing.T) {
	self := uuid.New()
	records := storetest.Start(t).Store(self)
	put := func(record any) {
		_, err := records.Update(t.Context(), func(c *store.Change) error {
			c.Put(record)
			return nil
		})
		require.NoError(t, err)
	}
	v := state.Volume{
		ID: uuid.New(), Name: "data", State: state.Started, LayoutFix: &state.LayoutFix{Walk: state.WalkFix, Done: []byte("a")},
		Subvols: []state.Subvol{{Slots: []state.Slot{{BrickRef: state.BrickRef{ID: uuid.New(), PeerID: self}}}}},
	}
	running := state.Job{ID: uuid.New(), Kind: state.JobLayoutFix, Subject: v.ID, Target: v.Name}
	paused := running
	paused.Paused = true
	put(v)
	put(running)
	cfg := Config{Self: self, Store: records}

	run := &layoutRun{cfg: cfg, v: v, safe: *v.LayoutFix}
	err := run.walk(t.Context(), func(_ string, progress func(string) error) error {
		require.NoError(t, progress("b"))
		put(paused)
		return progress("c")
	})
	require.ErrorIs(t, err, errNotOurs)
	// With no Runner and no Bricks, any step would panic.
	require.Zero(t, NewLayoutFixer(cfg).fix(t.Context(), v.Name))
	now, _ := records.Snapshot().Volume(v.Name)
	require.Equal(t, v.LayoutFix, now.LayoutFix)

	require.Empty(t, woken(records.Snapshot(), []store.Event{{Old: running, New: paused}}))
	require.Empty(t, woken(records.Snapshot(), []store.Event{{Old: paused, New: paused}}))
	put(running)
	require.Equal(t, []string{v.Name}, woken(records.Snapshot(), []store.Event{{Old: paused, New: running}}))
	resumed := running
	resumed.Pauses++
	require.Equal(t, []string{v.Name}, woken(records.Snapshot(), []store.Event{{Old: running, New: resumed}}), "both in one event")
}
