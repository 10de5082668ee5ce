package repair

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair/rebuild"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func TestDuringARebuildASurvivorCountsOnlyIfItWasSeenWhole(t *testing.T) {
	down := func(s *stage, i int) { s.report(i, func(r *wire.BrickReport) { r.Online = false }) }
	// Slot 2 has been replaced, and slot 0 is to be. That leaves slot 1.
	for name, test := range map[string]struct {
		given func(*stage)
		least rebuild.Requester
	}{
		"it was whole":                   {func(s *stage) { s.startNewBricks(); s.off(0) }, rebuild.ByRepair},
		"it was behind":                  {func(s *stage) { s.blame(0, "b"); s.startNewBricks(); s.off(0) }, rebuild.ByForce},
		"it was whole and fell behind":   {func(s *stage) { s.startNewBricks(); s.blame(2, "b"); s.off(0) }, rebuild.ByForce},
		"it was not looked at yet":       {func(s *stage) { s.off(0) }, rebuild.ByForce},
		"a brick was silent at the look": {func(s *stage) { s.off(0); s.startNewBricks() }, rebuild.ByForce},
		"its accuser's storage is gone": {
			func(s *stage) { s.blame(0, "b"); s.startNewBricks(); s.off(0); s.Delete(s.DevicesOf(s.peers[0].ID)[0]) }, rebuild.ByForce,
		},
		"the new brick is away as well":     {func(s *stage) { s.blame(0, "b"); s.startNewBricks(); s.off(0, 2) }, rebuild.ByForce},
		"the source is down, and clears it": {func(s *stage) { down(s, 0) }, rebuild.ByRepair},
	} {
		for _, shape := range []api.VolumeCreateRequest{{Replica: 3}, {Replica: 2, Arbiter: 1}} {
			s := newStage(t, shape)
			s.replace(t, 2, rebuild.ByOperator)
			test.given(s)
			seen := s.view()
			for by := range rebuild.ByForce + 1 {
				err := seen.Permit(seen.WithAbsent([]state.Slot{s.slot(0)}), by)
				require.Equal(t, by >= test.least, err == nil, "%s, %+v, requester %d: %v", name, shape, by, err)
			}
		}
	}
}

func TestANewBrickThatFailsIsReplacedThoughASurvivorWasBehind(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	s.blame(0, "b")
	s.replace(t, 2, rebuild.ByOperator)
	s.startNewBricks()
	require.Equal(t, []uuid.UUID{s.slot(0).ID}, s.view().Rebuild.Whole)
	s.off(2)
	require.NoError(t, s.view().Permit([]state.Slot{s.slot(2)}, rebuild.ByRepair))

	// Until the next brick is let in, writes can again bypass the slots.
	s.replace(t, 2, rebuild.ByRepair)
	require.Empty(t, s.view().Rebuild.Whole)
}

func TestHalfOfTheReplicasCouldHaveWrittenIfTheFirstIsAmongThem(t *testing.T) {
	for source, least := range map[int]rebuild.Requester{0: rebuild.ByForce, 3: rebuild.ByRepair} {
		s := newStage(t, api.VolumeCreateRequest{Replica: 4})
		s.replace(t, 1, rebuild.ByOperator)
		s.off(source)
		for by := range rebuild.ByForce + 1 {
			require.Equal(t, by >= least, s.view().Permit([]state.Slot{s.slot(source)}, by) == nil, "slot %d, requester %d", source, by)
		}
	}
	s := newStage(t, api.VolumeCreateRequest{Replica: 4})
	s.off(0, 1)
	require.ErrorContains(t, s.view().Permit([]state.Slot{s.slot(0), s.slot(1)}, rebuild.ByRepair), "could take writes by themselves")
}
