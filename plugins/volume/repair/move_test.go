package repair

import (
	"errors"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/draft"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair/rebuild"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

func TestOnlyAMoveFromABrickThatMayHoldWritesAndWasNotGivenUpCanBeTakenBack(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(*stage)
		by      rebuild.Requester
		want    bool
	}{
		"a working brick": {func(*stage) {}, rebuild.ByOperator, true},
		"an absent one":   {func(s *stage) { s.off(0) }, rebuild.ByRepair, true},
		"with force":      {func(*stage) {}, rebuild.ByForce, false},
		"never made":      {func(s *stage) { s.undo(0) }, rebuild.ByOperator, false},
		"storage gone":    {func(s *stage) { s.fail(0, wire.StorageGone, 0) }, rebuild.ByRepair, false},
		"stale":           {func(s *stage) { s.alter(func(sv *state.Subvol) { sv.Slots[0].Stale = true }) }, rebuild.ByRepair, false},
		"its successor":   {func(s *stage) { s.replace(t, 0, rebuild.ByOperator) }, rebuild.ByOperator, true},
		"then force":      {func(s *stage) { s.replace(t, 0, rebuild.ByOperator) }, rebuild.ByForce, false},
	} {
		s := newStage(t, api.VolumeCreateRequest{Disperse: 3})
		old := s.slot(0)
		c.arrange(s)
		s.replace(t, 0, c.by)
		s.takeBack()
		require.Equal(t, c.want, s.slot(0) == old, name)
	}
}

func TestAMoveThatWasTakenBackIsMadeAgainOnceHealedAndAtTheSizeOfTheRest(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Disperse: 3})
	old := s.slot(0)
	s.replace(t, 0, rebuild.ByOperator)
	successor, _ := s.Brick(s.slot(0).BrickRef)
	grown := successor.Size + 64<<20
	require.NoError(t, draft.Grow(s.Change, s.view().Volume, successor.BrickRef, grown))
	s.takeBack()
	require.Equal(t, old, s.slot(0))
	require.Equal(t, []string{"kept", "removed"}, []string{s.fate(old.BrickRef), s.fate(successor.BrickRef)})
	require.Zero(t, s.view().Rebuild)
	require.True(t, needsAttention(s.Snapshot, s.view().Subvol))

	s.report(1, func(r *wire.BrickReport) { r.HealBacklog = 1 })
	leaving, err := repairPolicy{}.need(s.view())
	require.NoError(t, err)
	require.Empty(t, leaving)

	s.report(1, func(r *wire.BrickReport) { r.HealBacklog = 0 })
	leaving, err = repairPolicy{}.need(s.view())
	require.NoError(t, err)
	require.Equal(t, []state.Slot{old}, leaving)
	got := health.Of(s.Snapshot, s.view().Volume, s.answers)
	require.Equal(t, []any{api.HealthHealing, api.ReasonRepairHeld}, []any{got.Status, got.Reasons[0].Code})

	resting := s.peers[0]
	resting.Maintenance = true
	s.Put(resting)
	_, err = repairPolicy{}.need(s.view())
	require.ErrorContains(t, err, "maintenance")

	s.replace(t, 0, rebuild.ByRepair)
	successor, _ = s.Brick(s.slot(0).BrickRef)
	require.Equal(t, grown, successor.Size)
	s.startNewBricks()
	require.Empty(t, s.view().Moves)
}

func TestAHalfFilledBrickGetsItsSlotBackInTheSameRebuild(t *testing.T) {
	for _, req := range []api.VolumeCreateRequest{{Disperse: 3}, {Replica: 2, Arbiter: 1}} {
		s := newStage(t, req)
		first := s.slot(0)
		s.replace(t, 0, rebuild.ByOperator)
		s.startNewBricks()
		filling := s.slot(0)
		s.replace(t, 0, rebuild.ByOperator)
		id := s.view().Rebuild.ID
		s.takeBack()
		sv := s.view().Subvol
		require.Equal(t, []any{filling, id, true, false}, []any{sv.Slots[0], sv.Rebuild.ID, sv.Replaced(first.ID), sv.Replaced(filling.ID)})
		require.Equal(t, "kept", s.fate(first.BrickRef))
	}
}

func TestAPostponedMoveKeepsTheOperatorsLimits(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	limits := placement.Filter{LimitPeers: []uuid.UUID{s.peers[4].ID, s.peers[5].ID}, ExcludeZones: []string{s.peers[4].FailureDomain()}}
	limited := replacement{subvolView: s.view(), leaving: []state.Slot{s.slot(0)}, by: rebuild.ByOperator, filter: limits}
	require.NoError(t, limited.write(s.Change, s.candidates))
	s.takeBack()
	repair := repairPolicy{graces: Graces{Lost: time.Hour}}
	require.Equal(t, limits, repair.limitsOf(s.view(), []state.Slot{s.slot(0)}))
	require.Zero(t, repair.limitsOf(s.view(), []state.Slot{s.slot(1)}))

	s.Delete(s.peers[4])
	require.Empty(t, repair.limitsOf(s.view(), []state.Slot{s.slot(0)}).ExcludeZones)
	s.fail(0, wire.StorageGone, 0)
	require.Zero(t, repair.limitsOf(s.view(), []state.Slot{s.slot(0)}), "they hold up no repair")
}

func TestAMoveThatNobodyAskedForIsPostponedOnlyIfTheVolumeHasOutgrownTheOldBrick(t *testing.T) {
	for growth, want := range map[uint64]int{0: 0, 64 << 20: 1} {
		s := newStage(t, api.VolumeCreateRequest{Replica: 3})
		s.replace(t, 0, rebuild.ByRepair)
		successor, _ := s.Brick(s.slot(0).BrickRef)
		require.NoError(t, draft.Grow(s.Change, s.view().Volume, successor.BrickRef, successor.Size+growth))
		s.takeBack()
		require.Len(t, s.view().Moves, want)
	}
}

func TestAMoveIsFinalOnlyIfTheSurvivorsAreKnownToNeedNothingOfTheOldBrick(t *testing.T) {
	const final, back = "final", "taken back"
	pair, arbitrated := api.VolumeCreateRequest{Replica: 2}, api.VolumeCreateRequest{Replica: 2, Arbiter: 1}
	three, spread := api.VolumeCreateRequest{Replica: 3}, api.VolumeCreateRequest{Disperse: 3}
	unread := func(s *stage) { s.report(0, func(r *wire.BrickReport) { r.BacklogUnread = true }) }
	for name, c := range map[string]struct {
		req     api.VolumeCreateRequest
		arrange func(*stage)
		want    string
	}{
		"a pair that is well":         {pair, func(*stage) {}, final},
		"only the old one blames":     {pair, func(s *stage) { s.blame(0, "b") }, back},
		"the old half cannot be read": {pair, unread, "RepairHeld"},
		"the old half is not mounted": {
			pair, func(s *stage) { s.report(0, func(r *wire.BrickReport) { r.Usage.Capacity = 0 }) }, "RepairHeld",
		},
		"the old half still serves":       {pair, func(s *stage) { s.report(0, func(r *wire.BrickReport) { r.Online = true }) }, "RepairHeld"},
		"the old half is away":            {pair, func(s *stage) { s.off(0) }, "RepairHeld"},
		"the old third cannot be read":    {three, unread, final},
		"one of two survivors is behind":  {three, func(s *stage) { s.blame(2, "b") }, final},
		"one of two survivors is away":    {three, func(s *stage) { s.off(1) }, "RepairHeld"},
		"the arbiter blames the survivor": {arbitrated, func(s *stage) { s.blame(2, "b") }, back},
		"a needed fragment is away":       {spread, func(s *stage) { s.off(1) }, back},
		"the old fragment is away too":    {spread, func(s *stage) { s.off(0, 1) }, "RepairHeld"},
		"a needed fragment restarts":      {spread, func(s *stage) { s.report(1, func(r *wire.BrickReport) { r.Online = false }) }, "RepairHeld"},
		"needed after a recovery":         {spread, func(s *stage) { s.off(1); s.Put(state.Pool{Generation: 1}) }, "SurvivorsIncomplete"},
	} {
		s := newStage(t, c.req)
		s.report(0, func(r *wire.BrickReport) { r.Usage.Capacity, r.Online = 1, false })
		c.arrange(s)
		old := s.slot(0)
		s.alter(func(sv *state.Subvol) {
			sv.Slots[0].BrickRef, sv.Slots[0].Stage = state.BrickRef{ID: uuid.New(), PeerID: s.peers[5].ID}, state.Waiting
			sv.Rebuild = state.Rebuild{ID: uuid.New(), Former: []state.Former{{BrickRef: old.BrickRef, Stopped: true}}}
			sv.Moves = []state.Move{{From: old}}
		})
		got := final
		if h, held := errors.AsType[BlockedError](s.step(s.present)); held {
			got = h.Code
		} else if s.slot(0) == old {
			got = back
		}
		require.Equal(t, got == final || got == back, len(s.view().Tentative()) == 0, name)
		require.Equal(t, c.want, got, name)
	}
}

func TestAMoveIsFinalOnceTheOldBricksRecordIsGone(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Disperse: 3})
	old := s.slot(0)
	s.replace(t, 0, rebuild.ByOperator)
	transaction.DisownBrick(s.Change, old.BrickRef)
	s.takeBack()
	require.Equal(t, state.Waiting, s.slot(0).Stage)
}
