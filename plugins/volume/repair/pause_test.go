package repair

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair/rebuild"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestAPausedRebuildTakesNoStepAndNoTurnFromOthers(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	s.replace(t, 0, rebuild.ByOperator)
	s.alter(func(sv *state.Subvol) { *sv = sv.Confirmed() })
	require.Equal(t, 1, rebuilding(s.Snapshot))
	before, list := s.view(), s.listed()
	job := s.pause(state.JobRebuild, before.Volume.ID)
	require.Zero(t, rebuilding(s.Snapshot))
	require.NoError(t, s.step(s.well))
	require.Equal(t, before.Subvol, s.view().Subvol)
	require.ErrorIs(t, before.apply(s.Change, func(*state.Subvol, rebuild.Txn) {}), ErrConflict, "a step that was under way")
	require.ErrorContains(t, refuseWhilePaused(s.Change, before.Volume, rebuild.ByOperator), "job resume")
	require.NoError(t, refuseWhilePaused(s.Change, before.Volume, rebuild.ByForce))
	require.Contains(t, DrainProgress(s.Snapshot, s.peers[0], state.Device{}).Bricks[0].Message, "the rebuild of v is paused")

	s.Delete(job)
	wake, _ := list.handleEvents(s.Snapshot, []store.Event{{Old: job}})
	require.Equal(t, []string{"v"}, wake)
	s.startNewBricks()
}

func TestAMoveIsTakenBackDuringAPauseToo(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Disperse: 3})
	old := s.slot(0)
	s.replace(t, 0, rebuild.ByOperator)
	s.pause(state.JobRebuild, s.view().Volume.ID)
	s.takeBack()
	require.Equal(t, old, s.slot(0))
}

func TestAClientThatBypassesANewBrickMakesItStaleDuringAPauseToo(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	s.replace(t, 0, rebuild.ByOperator)
	s.startNewBricks()
	s.alter(func(sv *state.Subvol) { sv.Rebuild.Former[0].Stopped = false })
	s.pause(state.JobRebuild, s.view().Volume.ID)
	require.NoError(t, s.step(s.present))
	require.False(t, s.slot(0).Stale)
	s.report(1, func(r *wire.BrickReport) { r.Findings.Outdated = []wire.Client{{Host: "x"}} })
	require.NoError(t, s.step(s.present))
	require.True(t, s.slot(0).Stale)
}

func TestAPausedDrainBeginsNoMove(t *testing.T) {
	for _, whole := range []bool{true, false} {
		s := newStage(t, api.VolumeCreateRequest{Replica: 3})
		peer, device := s.peers[0], s.DevicesOf(s.peers[0].ID)[0]
		peer.Draining, device.Draining = whole, !whole
		s.Put(peer)
		s.Put(device)
		paused := s.pause(state.JobDrain, map[bool]uuid.UUID{true: peer.ID, false: device.ID}[whole])
		leaving, err := repairPolicy{}.need(s.view())
		require.NoError(t, err)
		require.Empty(t, leaving)
		require.Equal(t, api.DrainBlocked, DrainProgress(s.Snapshot, peer, device).State)

		resumed := paused
		resumed.Paused = false
		s.Put(resumed)
		_, news := newWorklist().handleEvents(s.Snapshot, []store.Event{{Old: paused, New: resumed}})
		require.True(t, news)
		leaving, err = repairPolicy{}.need(s.view())
		require.NoError(t, err)
		require.Equal(t, []state.Slot{s.slot(0)}, leaving)
	}
}
