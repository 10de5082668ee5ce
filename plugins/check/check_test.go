package check

import (
	"slices"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
)

const claim = 100

// site is four peers with a device each, and a volume of three replicas that
// the store does not know. bricks has one more, on the fourth peer.
type site struct {
	*store.Change
	volume state.Volume
	bricks []state.Brick
}

func newSite() site {
	s := site{Change: store.NewChange(store.NewSnapshot()), volume: state.Volume{ID: uuid.New(), Name: "v"}}
	for i := range byte(4) {
		peer := state.Peer{ID: uuid.UUID{i + 1}, Presence: state.Presence{Name: string(rune('a' + i)), BrickRoot: "/run"}}
		dev := state.Device{ID: uuid.New(), PeerID: peer.ID, Path: "/disk", Total: claim, Unexplained: claim}
		s.Put(peer)
		s.Put(dev)
		s.bricks = append(s.bricks, locate(s.Snapshot, state.Brick{
			BrickRef: state.BrickRef{ID: uuid.New()}, VolumeID: s.volume.ID, VolumeName: "v", Claim: claim,
		}, dev))
	}
	return s
}

// stray is brick i, which at a revision saw the volume as made of members.
func (s site) stray(i int, revision int64, members ...int) wire.Stray {
	d := state.Description{Revision: revision, BrickID: s.bricks[i].ID, Volume: s.volume}
	sv := state.Subvol{Name: "set", Kind: state.Replicate}
	for slot, m := range members {
		sv.Slots = append(sv.Slots, state.Slot{Name: string(rune('0' + slot)), BrickRef: s.bricks[m].BrickRef})
		d.Bricks = append(d.Bricks, s.bricks[m])
	}
	d.Volume.Subvols = []state.Subvol{sv}
	return wire.Stray{BrickRef: s.bricks[i].BrickRef, DeviceID: s.bricks[i].DeviceID, Size: claim, Description: &d}
}

func (s site) adopt(force bool, strays ...wire.Stray) error {
	v, err := candidates(uuid.Nil, search{strays: strays})[0].adopt(s.Change, force)
	if err == nil {
		s.Put(v)
	}
	return err
}

// members lists the adopted volume's bricks, as indices of s.bricks.
func (s site) members() []int {
	v, _ := s.Volume("v")
	var found []int
	for _, slot := range v.Slots() {
		found = append(found, slices.IndexFunc(s.bricks, func(b state.Brick) bool { return b.ID == slot.ID }))
	}
	return found
}

func (s site) device(i int) state.Device { return s.DevicesOf(s.bricks[i].PeerID)[0] }

func TestAdoptionTurnsUnexplainedSpaceIntoClaimsOnAFullDevice(t *testing.T) {
	s := newSite()
	require.NoError(t, s.adopt(false, s.stray(0, 1, 0, 1, 2), s.stray(1, 1, 0, 1, 2), s.stray(2, 1, 0, 1, 2)))
	require.Equal(t, []int{0, 1, 2}, s.members())
	require.Empty(t, compareRecords(s.Snapshot))
	require.Zero(t, s.device(0).Unexplained)
	require.ErrorContains(t, s.adopt(true, s.stray(0, 1, 0, 1, 2)), "is in the pool")
}

func TestAReplacedBrickIsNeitherAdoptedNorHeard(t *testing.T) {
	s := newSite()
	replaced := s.stray(2, 1, 0, 1, 2)
	require.ErrorContains(t, s.adopt(true, replaced, s.stray(1, 1, 0, 1, 2), s.stray(0, 2, 0, 1, 3)), "1 of the 3 bricks",
		"two bricks agree, but on a layout that a third knows to be past")
	require.NoError(t, s.adopt(false, replaced, s.stray(1, 1, 0, 1, 2), s.stray(0, 2, 0, 1, 3), s.stray(3, 2, 0, 1, 3)))
	require.Equal(t, []int{0, 1, 3}, s.members())
	require.EqualValues(t, claim, s.device(2).Unexplained)
}

func TestABrickThatWasNotFoundTakesForceAndIsNeverMadeEmpty(t *testing.T) {
	for _, deviceKnown := range []bool{true, false} {
		s := newSite()
		dev := s.device(2)
		dev.Unexplained = 0
		if s.Put(dev); !deviceKnown {
			s.Delete(dev)
		}
		quorum := []wire.Stray{s.stray(0, 1, 0, 1, 2), s.stray(1, 1, 0, 1, 2)}
		require.ErrorContains(t, s.adopt(true, quorum[0]), "it takes 2")
		require.ErrorContains(t, s.adopt(false, quorum...), "only 2 of the 3")
		require.NoError(t, s.adopt(true, quorum...))
		absent, _ := s.Brick(s.bricks[2].BrickRef)
		require.True(t, absent.Provisioned)
		require.Equal(t, !deviceKnown, absent.Abandoned)
	}
}

func TestAdoptionFollowsAMovedDiskAndRefusesACopiedOne(t *testing.T) {
	s := newSite()
	all := []wire.Stray{s.stray(0, 1, 0, 1, 2), s.stray(1, 1, 0, 1, 2), s.stray(2, 1, 0, 1, 2)}
	moved := all[0]
	moved.PeerID, moved.DeviceID = s.bricks[3].PeerID, s.bricks[3].DeviceID
	require.ErrorContains(t, s.adopt(true, append(all, moved)...), "both on a and on d")
	require.NoError(t, s.adopt(false, moved, all[1], all[2]))
	require.Len(t, s.BricksOf(moved.PeerID), 1)
	require.Empty(t, compareRecords(s.Snapshot))
}

func TestDiscardLeavesARemovalRecordAndNeverForARecordedBrick(t *testing.T) {
	s := newSite()
	stray := s.stray(0, 1, 0)
	elsewhere := s.bricks[0]
	elsewhere.PeerID = s.bricks[1].PeerID
	for _, recorded := range []state.Brick{s.bricks[0], elsewhere} {
		s.Put(recorded)
		require.ErrorContains(t, discard(s.Change, stray), "recorded as part of volume v")
		s.Delete(recorded)
	}
	require.NoError(t, discard(s.Change, stray))
	require.NoError(t, discard(s.Change, stray))
	require.Len(t, s.RemovalsOf(stray.PeerID), 1)
	require.EqualValues(t, claim, s.device(0).PendingRelease)
	require.Empty(t, compareRecords(s.Snapshot))
	require.ErrorContains(t, s.adopt(true, stray), "being removed")
}

func TestRecordsThatDisagreeAreFound(t *testing.T) {
	device := func(change func(*state.Device)) func(site) {
		return func(s site) {
			dev := s.device(0)
			change(&dev)
			s.Put(dev)
		}
	}
	for says, test := range map[string]struct {
		plant func(site)
		code  api.ProblemCode
	}{
		"counts 101 bytes": {device(func(d *state.Device) { d.Claimed++ }), api.ProblemClaims},
		"pending release":  {device(func(d *state.Device) { d.PendingRelease++ }), api.ProblemClaims},
		"but it has 99":    {device(func(d *state.Device) { d.Total-- }), api.ProblemClaims},
		"has no record":    {func(s site) { s.Delete(s.bricks[0]) }, api.ProblemRecords},
		"no place":         {func(s site) { s.Delete(s.volume) }, api.ProblemRecords},
		"is no device":     {func(s site) { s.Delete(s.device(0)) }, api.ProblemRecords},
	} {
		s := newSite()
		require.NoError(t, s.adopt(false, s.stray(0, 1, 0)))
		test.plant(s)
		found := compareRecords(s.Snapshot)
		require.NotEmpty(t, found, says)
		require.Equal(t, test.code, found[0].Code)
		require.Contains(t, found[0].Message, says)
	}
}
