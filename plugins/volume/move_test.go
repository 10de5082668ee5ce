package volume

import (
	"slices"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

func (s *stage) alter(change func(*state.Subvol)) {
	seen := s.scene()
	sv := seen.subvol()
	sv.Slots, sv.Rebuild.Former = slices.Clone(sv.Slots), slices.Clone(sv.Rebuild.Former)
	change(&sv)
	s.Put(seen.v.WithSubvol(0, sv))
}

func (s *stage) takeBack() {
	s.alter(func(sv *state.Subvol) { takeBack(s.Change, sv, s.scene().reversible()) })
}

func TestOnlyAMoveFromABrickThatMayHoldWritesAndWasNotGivenUpCanBeTakenBack(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(*stage)
		by      mandate
		want    int
	}{
		"a working brick": {func(*stage) {}, byOperator, 1},
		"an absent one":   {func(s *stage) { s.off(0) }, byRepair, 1},
		"with force":      {func(*stage) {}, byForce, 0},
		"never made":      {func(s *stage) { s.undo(0) }, byOperator, 0},
		"storage gone":    {func(s *stage) { s.fail(0, state.StorageGone, 0) }, byRepair, 0},
		"stale":           {func(s *stage) { s.alter(func(sv *state.Subvol) { sv.Slots[0].Stale = true }) }, byRepair, 0},
		"its successor":   {func(s *stage) { s.replace(t, 0, byOperator) }, byOperator, 1},
		"then force":      {func(s *stage) { s.replace(t, 0, byOperator) }, byForce, 0},
	} {
		s := newStage(t, api.VolumeCreateRequest{Disperse: 3})
		c.arrange(s)
		s.replace(t, 0, c.by)
		require.Len(t, s.scene().reversible(), c.want, name)
	}
}

func TestAMoveThatWasTakenBackIsMadeAgainOnceHealedAndAtTheSizeOfTheRest(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Disperse: 3})
	old := s.slot(0)
	s.replace(t, 0, byOperator)
	heir, _ := s.Brick(s.slot(0).BrickRef)
	grown := heir.Size + 64<<20
	require.NoError(t, growBrick(s.Change, s.scene().v, heir.BrickRef, grown))
	s.takeBack()
	require.Equal(t, old, s.slot(0))
	require.Equal(t, []string{"kept", "removed"}, []string{s.fate(old.BrickRef), s.fate(heir.BrickRef)})
	require.Zero(t, s.scene().subvol().Rebuild)
	require.True(t, unsettled(s.Snapshot, s.scene().subvol()))

	s.report(1, func(r *state.BrickReport) { r.HealBacklog = 1 })
	leaving, err := climate{}.need(s.scene())
	require.NoError(t, err)
	require.Empty(t, leaving)

	s.report(1, func(r *state.BrickReport) { r.HealBacklog = 0 })
	leaving, err = climate{}.need(s.scene())
	require.NoError(t, err)
	require.Equal(t, []state.Slot{old}, leaving)
	require.Equal(t, api.ReasonRepairHeld, HealthOf(s.Snapshot, s.scene().v, s.answers).Reasons[0].Code)

	s.replace(t, 0, byRepair)
	heir, _ = s.Brick(s.slot(0).BrickRef)
	require.Equal(t, grown, heir.Size)
	s.admit()
	require.Empty(t, s.scene().subvol().Moves)
}

func TestAHalfFilledBrickGetsItsSlotBackInTheSameRebuild(t *testing.T) {
	for _, req := range []api.VolumeCreateRequest{{Disperse: 3}, {Replica: 2, Arbiter: 1}} {
		s := newStage(t, req)
		first := s.slot(0)
		s.replace(t, 0, byOperator)
		s.admit()
		filling := s.slot(0)
		s.replace(t, 0, byOperator)
		id := s.scene().subvol().Rebuild.ID
		s.takeBack()
		sv := s.scene().subvol()
		require.Equal(t, []any{filling, id, true, false}, []any{sv.Slots[0], sv.Rebuild.ID, sv.Replaced(first.ID), sv.Replaced(filling.ID)})
		require.Equal(t, "kept", s.fate(first.BrickRef))
	}
}

func TestAPostponedMoveKeepsTheOperatorsLimits(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	limits := filter{limitPeers: []uuid.UUID{s.peers[4].ID, s.peers[5].ID}, excludeZones: []string{s.peers[4].FailureDomain()}}
	require.NoError(t, swap{scene: s.scene(), leaving: []state.Slot{s.slot(0)}, by: byOperator, filter: limits}.write(s.Change, s.sites))
	s.takeBack()
	require.Equal(t, limits, s.scene().limitsOf([]state.Slot{s.slot(0)}))
	require.Zero(t, s.scene().limitsOf([]state.Slot{s.slot(1)}))
}

func TestAMoveIsFinalOnceTheOldBricksRecordIsGone(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Disperse: 3})
	old := s.slot(0)
	s.replace(t, 0, byOperator)
	transaction.DisownBrick(s.Change, old.BrickRef)
	require.Empty(t, s.scene().reversible())
}
