package check

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// bereaved is a site with a started volume whose third brick was given up. The
// stray is that brick's storage, on the fourth peer.
func bereaved(t *testing.T) (site, wire.Stray) {
	s := newSite()
	require.NoError(t, s.adopt(false, s.stray(0, 1, 0, 1, 2), s.stray(1, 1, 0, 1, 2), s.stray(2, 1, 0, 1, 2)))
	s.amend(func(v *state.Volume) { v.State, v.Login.Password = state.Started, "kept" })
	s.Delete(s.device(2))
	b, _ := s.Brick(s.bricks[2].BrickRef)
	b.Abandoned, b.DeviceID, b.RootDevice, b.Claim = true, uuid.Nil, "", 0
	s.Put(b)
	stray := s.stray(2, 1, 0, 1, 2)
	stray.PeerID, stray.DeviceID = s.bricks[3].PeerID, s.bricks[3].DeviceID
	return s, stray
}

func (s site) amend(change func(*state.Volume)) {
	v, _ := s.Volume("v")
	change(&v)
	s.Put(v)
}

func TestAGivenUpBrickGoesBackOnlyIntoASlotThatStillNamesIt(t *testing.T) {
	type found = []wire.Stray
	slot := func(change func(*state.Slot)) func(site, found) found {
		return func(s site, f found) found {
			s.amend(func(v *state.Volume) { *v = v.WithSlot("2", change) })
			return f
		}
	}
	foreign := func(_ site, f found) found {
		f[0].Description.Pool = uuid.New()
		return f
	}
	for name, test := range map[string]struct {
		plant   func(site, found) found
		force   bool
		refusal string
	}{
		"given up with its peer":   {plant: func(s site, f found) found { s.Delete(state.Peer{ID: s.bricks[2].PeerID}); return f }},
		"given up with its device": {plant: func(s site, f found) found { s.Put(s.bricks[2]); return f }},
		"back on its own peer": {plant: func(s site, _ found) found {
			s.Put(state.Device{ID: s.bricks[2].DeviceID, PeerID: s.bricks[2].PeerID, Total: claim, Unexplained: claim})
			return found{s.stray(2, 1, 0, 1, 2)}
		}},
		"while it was being filled": {plant: slot(func(s *state.Slot) { s.Stage = state.Filling })},
		"beside one that was replaced": {plant: func(s site, f found) found {
			return append(f, s.stray(3, 2, 0, 1, 3))
		}},
		"from another pool, by force": {plant: foreign, force: true},
		"from another pool":           {plant: foreign, refusal: "another pool"},
		"replaced":                    {plant: slot(func(s *state.Slot) { s.ID = uuid.New() }), force: true, refusal: "was replaced"},
		"stale":                       {plant: slot(func(s *state.Slot) { s.Stale = true }), force: true, refusal: "may lack writes"},
		"not given up": {force: true, refusal: "has not been given up on a", plant: func(s site, f found) found {
			f[0].ID, f[0].Description = s.bricks[0].ID, s.stray(0, 1, 0, 1, 2).Description
			return f
		}},
		"found twice": {force: true, refusal: "both on d and on c", plant: func(s site, f found) found {
			return append(f, s.stray(2, 1, 0, 1, 2))
		}},
		"being discarded": {force: true, refusal: "being removed", plant: func(s site, f found) found {
			require.NoError(t, discard(s.Change, f[0]))
			return f
		}},
		"of an earlier volume of the name": {force: true, refusal: "another volume", plant: func(s site, f found) found {
			s.amend(func(v *state.Volume) { v.ID = uuid.New() })
			return f
		}},
		"during an expansion": {force: true, refusal: "expanded", plant: func(s site, f found) found {
			s.amend(func(v *state.Volume) { v.Expansion = &state.Expansion{} })
			return f
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s, stray := bereaved(t)
			strays := test.plant(s, found{stray})
			before, _ := s.Volume("v")
			err := s.adopt(test.force, strays...)
			if test.refusal != "" {
				require.ErrorContains(t, err, test.refusal)
				return
			}
			require.NoError(t, err)
			home := strays[0]
			after, _ := s.Volume("v")
			require.Equal(t, before.WithSlot("2", func(s *state.Slot) { s.BrickRef = home.BrickRef }), after)
			b, _ := s.Brick(home.BrickRef)
			require.True(t, b.Provisioned && !s.Orphaned(b), "%+v", b)
			_, left := s.Brick(s.bricks[2].BrickRef)
			require.Equal(t, home.BrickRef == s.bricks[2].BrickRef, left)
			dev, _ := s.Device(home.PeerID, home.DeviceID)
			require.Equal(t, []uint64{claim, 0}, []uint64{dev.Claimed, dev.Unexplained})
			require.Empty(t, compareRecords(s.Snapshot))
		})
	}
}

func TestABrickThatWasToldToGrowWhileAwayClaimsItsNewSize(t *testing.T) {
	s, stray := bereaved(t)
	b, _ := s.Brick(s.bricks[2].BrickRef)
	b.Size = 30 << 20
	s.Put(b)
	dev := s.device(3)
	dev.Total = b.Size
	s.Put(dev)
	require.NoError(t, s.adopt(false, stray))
	b, _ = s.Brick(stray.BrickRef)
	require.True(t, b.Growing)
	require.EqualValues(t, 30<<20, b.Claim)
}
