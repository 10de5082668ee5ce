package repair

import (
	"slices"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// admit lets the waiting bricks in, as a rebuild would from the present answers.
func (s *stage) admit() {
	seen := s.view()
	v, sv := seen.v, seen.subvol().Confirmed()
	sv.Slots, sv.Rebuild.Whole = slices.Clone(sv.Slots), seen.unblamed()
	sv.Rebuild.Boots = seen.firstBoots()
	for _, slot := range sv.At(state.Waiting) {
		b, _ := s.Brick(slot.BrickRef)
		b.Provisioned = true
		s.Put(b)
		s.answers[slot.PeerID].Bricks[slot.ID] = wire.BrickReport{Provisioned: true, Online: true, Findings: wire.Findings{Done: true}}
	}
	restage(&sv, state.Waiting, state.Filling)
	s.Put(v.With(sv))
}

func TestDuringARebuildASurvivorCountsOnlyIfItWasSeenWhole(t *testing.T) {
	down := func(s *stage, i int) { s.report(i, func(r *wire.BrickReport) { r.Online = false }) }
	// Slot 2 has been replaced, and slot 0 is to be. That leaves slot 1.
	for name, test := range map[string]struct {
		given func(*stage)
		least Requester
	}{
		"it was whole":                   {func(s *stage) { s.admit(); s.off(0) }, ByRepair},
		"it was behind":                  {func(s *stage) { s.blame(0, "b"); s.admit(); s.off(0) }, ByForce},
		"it was whole and fell behind":   {func(s *stage) { s.admit(); s.blame(2, "b"); s.off(0) }, ByForce},
		"it was not looked at yet":       {func(s *stage) { s.off(0) }, ByForce},
		"a brick was silent at the look": {func(s *stage) { s.off(0); s.admit() }, ByForce},
		"its accuser's storage is gone": {
			func(s *stage) { s.blame(0, "b"); s.admit(); s.off(0); s.Delete(s.DevicesOf(s.peers[0].ID)[0]) }, ByForce,
		},
		"the new brick is away as well":     {func(s *stage) { s.blame(0, "b"); s.admit(); s.off(0, 2) }, ByForce},
		"the source is down, and clears it": {func(s *stage) { down(s, 0) }, ByRepair},
	} {
		for _, shape := range []api.VolumeCreateRequest{{Replica: 3}, {Replica: 2, Arbiter: 1}} {
			s := newStage(t, shape)
			s.replace(t, 2, ByOperator)
			test.given(s)
			seen := s.view()
			for by := range ByForce + 1 {
				err := seen.permit(seen.withAbsent([]state.Slot{s.slot(0)}), by)
				require.Equal(t, by >= test.least, err == nil, "%s, %+v, requester %d: %v", name, shape, by, err)
			}
		}
	}
}

func TestANewBrickThatFailsIsReplacedThoughASurvivorWasBehind(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	s.blame(0, "b")
	s.replace(t, 2, ByOperator)
	s.admit()
	require.Equal(t, []uuid.UUID{s.slot(0).ID}, s.view().subvol().Rebuild.Whole)
	s.off(2)
	require.NoError(t, s.view().permit([]state.Slot{s.slot(2)}, ByRepair))

	// Until the next brick is let in, writes can again bypass the slots.
	s.replace(t, 2, ByRepair)
	require.Empty(t, s.view().subvol().Rebuild.Whole)
}

func TestHalfOfTheReplicasCouldHaveWrittenIfTheFirstIsAmongThem(t *testing.T) {
	for source, least := range map[int]Requester{0: ByForce, 3: ByRepair} {
		s := newStage(t, api.VolumeCreateRequest{Replica: 4})
		s.replace(t, 1, ByOperator)
		s.off(source)
		for by := range ByForce + 1 {
			require.Equal(t, by >= least, s.view().permit([]state.Slot{s.slot(source)}, by) == nil, "slot %d, requester %d", source, by)
		}
	}
	s := newStage(t, api.VolumeCreateRequest{Replica: 4})
	s.off(0, 1)
	require.ErrorContains(t, s.view().permit([]state.Slot{s.slot(0), s.slot(1)}, ByRepair), "could take writes by themselves")
}
