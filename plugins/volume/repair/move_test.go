package repair

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/draft"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

func (s *stage) alter(change func(*state.Subvol)) {
	seen := s.view()
	sv := seen.subvol()
	sv.Slots, sv.Rebuild.Former = slices.Clone(sv.Slots), slices.Clone(sv.Rebuild.Former)
	change(&sv)
	s.Put(seen.v.With(sv))
}

func (s *stage) takeBack() {
	s.alter(func(sv *state.Subvol) { takeBack(s.Change, sv, s.view().reversible()) })
}

func TestOnlyAMoveFromABrickThatMayHoldWritesAndWasNotGivenUpCanBeTakenBack(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(*stage)
		by      Requester
		want    int
	}{
		"a working brick": {func(*stage) {}, ByOperator, 1},
		"an absent one":   {func(s *stage) { s.off(0) }, ByRepair, 1},
		"with force":      {func(*stage) {}, ByForce, 0},
		"never made":      {func(s *stage) { s.undo(0) }, ByOperator, 0},
		"storage gone":    {func(s *stage) { s.fail(0, wire.StorageGone, 0) }, ByRepair, 0},
		"stale":           {func(s *stage) { s.alter(func(sv *state.Subvol) { sv.Slots[0].Stale = true }) }, ByRepair, 0},
		"its successor":   {func(s *stage) { s.replace(t, 0, ByOperator) }, ByOperator, 1},
		"then force":      {func(s *stage) { s.replace(t, 0, ByOperator) }, ByForce, 0},
	} {
		s := newStage(t, api.VolumeCreateRequest{Disperse: 3})
		c.arrange(s)
		s.replace(t, 0, c.by)
		require.Len(t, s.view().reversible(), c.want, name)
	}
}

func TestAMoveThatWasTakenBackIsMadeAgainOnceHealedAndAtTheSizeOfTheRest(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Disperse: 3})
	old := s.slot(0)
	s.replace(t, 0, ByOperator)
	successor, _ := s.Brick(s.slot(0).BrickRef)
	grown := successor.Size + 64<<20
	require.NoError(t, draft.Grow(s.Change, s.view().v, successor.BrickRef, grown))
	s.takeBack()
	require.Equal(t, old, s.slot(0))
	require.Equal(t, []string{"kept", "removed"}, []string{s.fate(old.BrickRef), s.fate(successor.BrickRef)})
	require.Zero(t, s.view().subvol().Rebuild)
	require.True(t, needsAttention(s.Snapshot, s.view().subvol()))

	s.report(1, func(r *wire.BrickReport) { r.HealBacklog = 1 })
	leaving, err := repairPolicy{}.need(s.view())
	require.NoError(t, err)
	require.Empty(t, leaving)

	s.report(1, func(r *wire.BrickReport) { r.HealBacklog = 0 })
	leaving, err = repairPolicy{}.need(s.view())
	require.NoError(t, err)
	require.Equal(t, []state.Slot{old}, leaving)
	got := health.Of(s.Snapshot, s.view().v, s.answers)
	require.Equal(t, []any{api.HealthHealing, api.ReasonRepairHeld}, []any{got.Status, got.Reasons[0].Code})

	resting := s.peers[0]
	resting.Maintenance = true
	s.Put(resting)
	_, err = repairPolicy{}.need(s.view())
	require.ErrorContains(t, err, "maintenance")

	s.replace(t, 0, ByRepair)
	successor, _ = s.Brick(s.slot(0).BrickRef)
	require.Equal(t, grown, successor.Size)
	s.admit()
	require.Empty(t, s.view().subvol().Moves)
}

func TestAHalfFilledBrickGetsItsSlotBackInTheSameRebuild(t *testing.T) {
	for _, req := range []api.VolumeCreateRequest{{Disperse: 3}, {Replica: 2, Arbiter: 1}} {
		s := newStage(t, req)
		first := s.slot(0)
		s.replace(t, 0, ByOperator)
		s.admit()
		filling := s.slot(0)
		s.replace(t, 0, ByOperator)
		id := s.view().subvol().Rebuild.ID
		s.takeBack()
		sv := s.view().subvol()
		require.Equal(t, []any{filling, id, true, false}, []any{sv.Slots[0], sv.Rebuild.ID, sv.Replaced(first.ID), sv.Replaced(filling.ID)})
		require.Equal(t, "kept", s.fate(first.BrickRef))
	}
}

func TestAPostponedMoveKeepsTheOperatorsLimits(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	limits := placement.Filter{LimitPeers: []uuid.UUID{s.peers[4].ID, s.peers[5].ID}, ExcludeZones: []string{s.peers[4].FailureDomain()}}
	limited := replacement{subvolView: s.view(), leaving: []state.Slot{s.slot(0)}, by: ByOperator, filter: limits}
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
		s.replace(t, 0, ByRepair)
		successor, _ := s.Brick(s.slot(0).BrickRef)
		require.NoError(t, draft.Grow(s.Change, s.view().v, successor.BrickRef, successor.Size+growth))
		s.takeBack()
		require.Len(t, s.view().subvol().Moves, want)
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
		seen := s.view()
		seen.complete = true
		got := final
		needed, err := seen.needs([]state.Move{{From: s.slot(0)}}, true)
		if h, held := errors.AsType[BlockedError](err); held {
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
	s.replace(t, 0, ByOperator)
	transaction.DisownBrick(s.Change, old.BrickRef)
	require.Empty(t, s.view().reversible())
}
