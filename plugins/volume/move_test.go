package volume

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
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
		"storage gone":    {func(s *stage) { s.fail(0, wire.StorageGone, 0) }, byRepair, 0},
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

	s.report(1, func(r *wire.BrickReport) { r.HealBacklog = 1 })
	leaving, err := climate{}.need(s.scene())
	require.NoError(t, err)
	require.Empty(t, leaving)

	s.report(1, func(r *wire.BrickReport) { r.HealBacklog = 0 })
	leaving, err = climate{}.need(s.scene())
	require.NoError(t, err)
	require.Equal(t, []state.Slot{old}, leaving)
	health := HealthOf(s.Snapshot, s.scene().v, s.answers)
	require.Equal(t, []any{api.HealthHealing, api.ReasonRepairHeld}, []any{health.Status, health.Reasons[0].Code})

	resting := s.peers[0]
	resting.Maintenance = true
	s.Put(resting)
	_, err = climate{}.need(s.scene())
	require.ErrorContains(t, err, "maintenance")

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
	repair := climate{graces: Graces{Lost: time.Hour}}
	require.Equal(t, limits, repair.limitsOf(s.scene(), []state.Slot{s.slot(0)}))
	require.Zero(t, repair.limitsOf(s.scene(), []state.Slot{s.slot(1)}))

	s.Delete(s.peers[4])
	require.Empty(t, repair.limitsOf(s.scene(), []state.Slot{s.slot(0)}).excludeZones)
	s.fail(0, wire.StorageGone, 0)
	require.Zero(t, repair.limitsOf(s.scene(), []state.Slot{s.slot(0)}), "they hold up no repair")
}

func TestAMoveThatNobodyAskedForIsPostponedOnlyIfTheVolumeHasOutgrownTheOldBrick(t *testing.T) {
	for growth, want := range map[uint64]int{0: 0, 64 << 20: 1} {
		s := newStage(t, api.VolumeCreateRequest{Replica: 3})
		s.replace(t, 0, byRepair)
		heir, _ := s.Brick(s.slot(0).BrickRef)
		require.NoError(t, growBrick(s.Change, s.scene().v, heir.BrickRef, heir.Size+growth))
		s.takeBack()
		require.Len(t, s.scene().subvol().Moves, want)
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
		"a pair that is well":             {pair, func(*stage) {}, final},
		"only the old one blames":         {pair, func(s *stage) { s.blame(0, "b") }, back},
		"the old half cannot be read":     {pair, unread, "RepairHeld"},
		"the old half is not mounted":     {pair, func(s *stage) { s.report(0, func(r *wire.BrickReport) { r.Usage.Capacity = 0 }) }, "RepairHeld"},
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
		s.report(0, func(r *wire.BrickReport) { r.Usage.Capacity = 1 })
		c.arrange(s)
		seen := s.scene()
		seen.complete = true
		got := final
		needed, err := seen.needs([]state.Move{{From: s.slot(0)}}, true)
		if h, held := errors.AsType[hindrance](err); held {
			got = h.Code
		} else if needed {
			got = back
		}
		require.Equal(t, c.want, got, name)
	}
}

func TestAMoveIsFinalOnceTheOldBricksRecordIsGone(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Disperse: 3})
	old := s.slot(0)
	s.replace(t, 0, byOperator)
	transaction.DisownBrick(s.Change, old.BrickRef)
	require.Empty(t, s.scene().reversible())
}
