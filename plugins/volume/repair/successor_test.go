package repair

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/draft"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair/rebuild"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

const namedPath = "/disk/brick"

// newNamedStage has named directories, on file systems far larger than a device.
func newNamedStage(t *testing.T, req api.VolumeCreateRequest) *stage {
	s := newStage(t, req)
	for i, slot := range s.view().Slots {
		transaction.DropBrick(s.Change, slot.BrickRef)
		transaction.FinishRemoval(s.Change, slot.BrickRef)
		s.Put(state.Brick{
			BrickRef: slot.BrickRef, VolumeName: "v", Path: namedPath, Explicit: true, Provisioned: true,
			Allow: state.Allowances{Reuse: true, RootFilesystem: true, MountPoint: true, Create: true}, Disk: state.Disk{Mount: "/disk", Number: 7},
		})
		s.report(i, func(r *wire.BrickReport) { r.Usage = wire.Usage{Capacity: 1 << 40, Used: 100 * mib} })
	}
	return s
}

func (s *stage) moveTo(slot, peer int, path string) BrickChange {
	return BrickChange{
		From: draft.Directory{PeerID: s.slot(slot).PeerID, Path: namedPath}, To: state.Destination{PeerID: s.peers[peer].ID, Path: path},
	}
}

func (s *stage) replaceNamed(wanted ...BrickChange) error {
	seen := s.view()
	chosen, named, err := seen.choose(wanted)
	if err != nil || len(chosen) == 0 {
		return err
	}
	return replacement{subvolView: seen, leaving: seen.WithAbsent(chosen), by: rebuild.ByOperator, named: named}.write(s.Change, s.candidates)
}

func (s *stage) brick(slot int) state.Brick {
	b, _ := s.Brick(s.slot(slot).BrickRef)
	return b
}

func TestABrickWhosePathIsTakenOverCanNeverHaveItsSlotBack(t *testing.T) {
	s := newNamedStage(t, api.VolumeCreateRequest{Replica: 3})
	old := s.slot(0)
	s.fail(0, wire.DeviceMissing, 0)
	require.NoError(t, s.replaceNamed(s.moveTo(0, 0, namedPath)))
	successor, sv := s.brick(0), s.view().Subvol
	require.Equal(t, "removed", s.fate(old.BrickRef))
	require.Empty(t, sv.Moves)
	require.Equal(t, []any{old.Name, state.Waiting, false}, []any{s.slot(0).Name, s.slot(0).Stage, sv.Rebuild.Exposed})
	require.Equal(t, []any{true, "/disk", false}, []any{successor.Successor, successor.Disk.Mount, successor.Allow.RootFilesystem})

	require.NoError(t, s.replaceNamed(s.moveTo(0, 0, namedPath)))
	require.Equal(t, successor, s.brick(0), "a repeat changes nothing")
}

func TestAbsentNamedBricksAreReplacedTogetherAndThenWaitForEveryClient(t *testing.T) {
	absent := func() *stage {
		s := newNamedStage(t, api.VolumeCreateRequest{Replica: 3})
		s.fail(0, wire.DeviceMissing, 0)
		s.fail(1, wire.DeviceMissing, 0)
		return s
	}
	s := absent()
	for _, device := range s.Devices() {
		s.Delete(device)
	}
	require.ErrorContains(t, s.replaceNamed(s.moveTo(0, 0, namedPath)), "replace-brick v a:/disk/brick PEER:PATH b:/disk/brick PEER:PATH")

	s = absent()
	require.NoError(t, s.replaceNamed(s.moveTo(1, 1, namedPath), s.moveTo(0, 0, namedPath)))
	begun := s.view().Rebuild
	begun.Former = nil
	require.False(t, begun.Contained(), "an earlier volfile would take the two for a quorum")

	s = absent()
	require.NoError(t, s.replaceNamed(s.moveTo(0, 1, "/other")), "the other goes on a device")
	require.NotEqual(t, s.slot(0).PeerID, s.slot(1).PeerID)
}

func TestASuccessorIsRefusedBesideOrInsideAnotherBrick(t *testing.T) {
	for why, to := range map[string]struct {
		peer int
		path string
	}{"two bricks of": {1, "/other"}, "is a brick of volume v": {1, namedPath}, "lies in": {0, namedPath + "/new"}} {
		s := newNamedStage(t, api.VolumeCreateRequest{Replica: 3})
		require.ErrorContains(t, s.replaceNamed(s.moveTo(0, to.peer, to.path)), why)
	}
}

func TestAMoveThatWasTakenBackGoesToTheSameDirectoryAgain(t *testing.T) {
	s := newNamedStage(t, api.VolumeCreateRequest{Replica: 3})
	old, wanted := s.slot(0), s.moveTo(0, 3, "/other")
	require.NoError(t, s.replaceNamed(wanted))
	require.ErrorContains(t, s.replaceNamed(BrickChange{wanted.From, state.Destination{PeerID: uuid.New(), Path: "/third"}}),
		"being replaced by another")
	successor := s.brick(0)
	s.takeBack()
	removal, _ := s.Removal(successor.BrickRef)
	require.True(t, removal.Undone, "the directory must lose the volume's id")
	to := repairPolicy{}.destinationsOf(s.view(), []state.Slot{old})[old.ID]
	require.Equal(t, draft.Directory{PeerID: successor.PeerID, Path: successor.Path}, draft.Directory{PeerID: to.PeerID, Path: to.Path})
}

func TestABrickBesideNamedOnesIsSizedByWhatTheyHold(t *testing.T) {
	all := func(change func(*wire.BrickReport)) func(*stage) {
		return func(s *stage) { s.report(1, change); s.report(2, change) }
	}
	for name, c := range map[string]struct {
		given         func(*stage)
		size, ceiling uint64
	}{
		"what their file systems hold": {func(*stage) {}, 406 * mib, 1 << 40},
		"or less, if they were walked": {all(func(r *wire.BrickReport) { r.Usage.Used, r.Held = 1<<39, 10*mib }), 271 * mib, 1 << 40},
		"by the fullest":               {func(s *stage) { s.report(2, func(r *wire.BrickReport) { r.Held = 200 * mib }) }, 556 * mib, 1 << 40},
		"at most what they could hold": {all(func(r *wire.BrickReport) { r.Usage.Capacity = 300 * mib }), 300 * mib, 300 * mib},
		"all of that in format 1": {func(s *stage) {
			all(func(r *wire.BrickReport) { r.Usage.Capacity = 900 * mib })(s)
			s.Put(state.Pool{Format: state.FirstFormat})
		}, 900 * mib, 0},
	} {
		s := newNamedStage(t, api.VolumeCreateRequest{Replica: 3})
		s.off(0)
		s.resizeDevices(2*gib, gib)
		c.given(s)
		s.replace(t, 0, rebuild.ByOperator)
		require.Equal(t, []uint64{c.size, c.ceiling}, []uint64{s.brick(0).Size, s.brick(0).Ceiling}, name)
	}
}

func TestOnlyTheOldBricksOwnPathInheritsItsLeaveForTheRootFileSystem(t *testing.T) {
	for path, want := range map[string]bool{namedPath: true, "/mnt/unmounted/brick": false} {
		s := newNamedStage(t, api.VolumeCreateRequest{Replica: 3})
		old := s.brick(0)
		old.Disk.Mount = "/"
		s.Put(old)
		require.NoError(t, s.replaceNamed(s.moveTo(0, 0, path)))
		require.Equal(t, want, s.brick(0).Allow.RootFilesystem, path)
	}
}

func (s *stage) resizeDevices(total, claimed uint64) {
	for _, device := range s.Devices() {
		device.Total, device.Claimed = total, claimed
		s.Put(device)
	}
}

func TestABrickThatGrowsBeginsAheadOfWritersWhereItsDeviceHasRoomToSpare(t *testing.T) {
	const least = 406 * mib
	for total, want := range map[uint64]uint64{1 << 40: least + 32*gib, 4*gib + 2*least: least + gib, 2 * least: least} {
		s := newNamedStage(t, api.VolumeCreateRequest{Replica: 3})
		s.resizeDevices(total, 0)
		s.replace(t, 0, rebuild.ByOperator)
		require.Equal(t, want, s.brick(0).Size, total)

		s.resizeDevices(least, 0)
		s.replace(t, 0, rebuild.ByForce)
		require.Equal(t, least, s.brick(0).Size, "the next one needs no more than the files do")
	}

	s := newNamedStage(t, api.VolumeCreateRequest{Replica: 2, Arbiter: 1})
	s.resizeDevices(1<<40, 0)
	s.replace(t, 2, rebuild.ByOperator)
	require.Less(t, s.brick(2).Size, least, "an arbiter")
}
