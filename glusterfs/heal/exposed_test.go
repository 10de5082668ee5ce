package heal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// missedWrite leaves what a write or an fsync that missed a slot leaves.
func (all trees) missedWrite(slot string, paths ...string) {
	for _, b := range all {
		for _, path := range paths {
			require.NoError(b.t, unix.Setxattr(filepath.Join(b.path, path), replicaPrefix+slot, []byte{3: 1, 11: 0}, 0))
			b.list("xattrop", idOfPath(path).String())
		}
	}
}

// missedCreate leaves what a create that missed a slot leaves.
func (all trees) missedCreate(slot, path string) {
	for _, b := range all {
		dir := filepath.Dir(path)
		require.NoError(b.t, unix.Setxattr(filepath.Join(b.path, dir), replicaPrefix+slot, []byte{11: 1}, 0))
		b.list("xattrop", idOfPath(dir).String())
		index := filepath.Join(b.path, ".glusterfs", "indices", "entry-changes", idOfPath(dir).String())
		require.NoError(b.t, errors.Join(os.MkdirAll(index, 0o700), os.WriteFile(filepath.Join(index, filepath.Base(path)), nil, 0o600)))
	}
}

func TestAReplicaThatBlamesNobodyIsBlamedForTheNamesOfSyncedFilesThatItLost(t *testing.T) {
	all := newTrees(t, 3)
	all.mkdir("lost", "above", "written", "missed", "beside", "removed")
	all[1:].mkdir("above/lost")
	all[1:].touch("lost/file", "above/lost/file", "missed/file", "beside/missed", "beside/lost")
	all.touch("written/file")
	all[1:].missedWrite("slot-0", "lost/file", "above/lost/file", "written/file", "missed/file", "beside/missed", "beside/lost")
	all[1:].missedCreate("slot-0", "missed/file")
	all[1:].missedCreate("slot-0", "beside/missed")
	all[1:2].touch("removed/file")
	all[1:2].missedWrite("slot-0", "removed/file")

	guarded, err := startingReplica(all, 2).GuardBacklogs(t.Context())
	require.NoError(t, err)
	require.Empty(t, guarded, "the silent brick may have seen a removal")

	guarded, err = startingReplica(all).GuardBacklogs(t.Context())
	require.NoError(t, err)
	require.ElementsMatch(t, []uuid.UUID{idOfPath("lost"), idOfPath("above"), idOfPath("above/lost"), idOfPath("beside")}, guarded)
	for _, b := range all[1:] {
		require.Equal(t, []string{"slot-0"}, b.blames("lost"))
		require.Equal(t, []string{"slot-0"}, b.blames("above"))
	}
}

func TestTheLastReplicaToStartHasARunningOneBlamedForANameThatItLost(t *testing.T) {
	all := newTrees(t, 3)
	all.mkdir("dir")
	all[:2].touch("dir/file")
	all[:2].missedWrite("slot-2", "dir/file")

	guarded, err := startingReplica(all).GuardBacklogs(t.Context())
	require.NoError(t, err)
	require.Equal(t, []uuid.UUID{idOfPath("dir")}, guarded)
	for _, b := range all[:2] {
		require.Equal(t, []string{"slot-2"}, b.blames("dir"))
	}
	require.Empty(t, all[2].blames("dir"))
}

func TestARunningReplicaIsBlamedOnlyInADirectoryThatHasNoMark(t *testing.T) {
	all := newTrees(t, 3)
	all.mkdir("clean", "marked")
	all[1:].touch("clean/file", "marked/file")
	all[1:].missedWrite("slot-0", "clean/file", "marked/file")
	all[:1].touch("marked/other")
	all[:1].missedCreate("slot-1", "marked/other")
	volume := uuid.New()
	for _, b := range all {
		require.NoError(t, unix.Setxattr(b.path, volumeAttribute, volume[:], 0))
	}

	r := startingReplica(all)
	r.Running = true
	guarded, err := r.GuardBacklogs(t.Context())
	require.NoError(t, err)
	require.Equal(t, []uuid.UUID{idOfPath("clean")}, guarded)
}

func TestAListOfExposedNamesSaysThatItWasCutShort(t *testing.T) {
	all := newTrees(t, 1)
	all.touch("one", "two", "three")
	all.missedWrite("slot-1", "one", "two", "three")
	all.missedWrite("slot-2", "one", "two", "three")
	for limit, cut := range map[int]bool{2: true, 3: false} {
		names, more, err := unprotectedEntries(t.Context(), all[0].path, limit, time.Hour)
		require.NoError(t, err)
		require.Len(t, names, limit)
		require.Equal(t, cut, more)
	}
	names, more, err := unprotectedEntries(t.Context(), all[0].path, 3, -time.Second)
	require.NoError(t, err)
	require.Len(t, names, 1)
	require.True(t, more)
}

func TestExposedNamesBeginAtTheRootAndLeaveOutWhatAHealHasParked(t *testing.T) {
	all := newTrees(t, 1)
	const parking = parkingDir + "-id"
	all.mkdir("top", "top/dir", parking, parking+"/dir")
	all.touch("top/dir/file", parking+"/file", parking+"/dir/file")
	all.missedWrite("slot-1", "top/dir/file", parking+"/file", parking+"/dir/file")
	// The name is listed for another slot, and this one missed only a change of mode.
	all.missedCreate("slot-2", "top/dir/file")
	require.NoError(t, unix.Setxattr(filepath.Join(all[0].path, "top/dir"), replicaPrefix+"slot-1", []byte{7: 1, 11: 0}, 0))

	names, _, err := unprotectedEntries(t.Context(), all[0].path, PartSize, time.Hour)
	require.NoError(t, err)
	bases := Column(names, func(n wire.Name) string { return string(n.Base) })
	require.Equal(t, []string{"top", "dir", "file"}, bases)
}

func TestARemovalBetweenTheLooksAtTwoBricksBlamesNeither(t *testing.T) {
	all := newTrees(t, 3)
	all.touch("file")
	all[1:].missedWrite("slot-0", "file")
	r := startingReplica(all)
	ask := r.Ask
	r.Ask = func(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error) {
		if q.Brick.ID[0] == 2 && len(q.IDs) > 0 {
			require.NoError(t, errors.Join(os.RemoveAll(all[1].path+"/file"), os.RemoveAll(all[2].path+"/file")))
		}
		return ask(ctx, q)
	}
	guarded, err := r.GuardBacklogs(t.Context())
	require.NoError(t, err)
	require.Empty(t, guarded)
}

func TestAStartThatRunsOutOfTimeKeepsItsBlamesAndMakesNoMore(t *testing.T) {
	all := newTrees(t, 3)
	all.mkdir("one", "two")
	all[1:].touch("one/file", "two/file")
	all[1:].missedWrite("slot-0", "one/file", "two/file")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r := startingReplica(all)
	r.Blame = func(context.Context, wire.Blame) error {
		cancel()
		return nil
	}
	guarded, err := r.GuardBacklogs(ctx)
	require.ErrorIs(t, err, context.Canceled)
	require.Len(t, guarded, 1)
}

func TestEntriesThatBlameNobodyUseUpTheTimeForAList(t *testing.T) {
	all := newTrees(t, 1)
	all[0].list("xattrop", idOfPath("removed").String())
	_, more, err := unprotectedEntries(t.Context(), all[0].path, PartSize, -time.Second)
	require.NoError(t, err)
	require.True(t, more)
}

func TestABacklogThatCannotBeReadLeavesTheOthersGuarded(t *testing.T) {
	all := newTrees(t, 3)
	all.mkdir("dir")
	all[1:].touch("dir/file")
	all[1:].missedWrite("slot-0", "dir/file")
	r := startingReplica(all)
	ask := r.Ask
	r.Ask = func(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error) {
		if q.Exposed && q.Brick.ID[0] == 1 {
			return wire.NameAnswer{}, unix.EIO
		}
		return ask(ctx, q)
	}
	guarded, err := r.GuardBacklogs(t.Context())
	require.ErrorIs(t, err, unix.EIO)
	require.Equal(t, []uuid.UUID{idOfPath("dir")}, guarded)
}

func TestABatchOfNamesThatCannotBeReadLeavesTheNextGuarded(t *testing.T) {
	all := newTrees(t, 3)
	all.mkdir("dir")
	all[1:].touch("dir/file")
	var listed []wire.Name
	for i := range NameBatch {
		listed = append(listed, wire.Name{Directory: idOfPath("dir"), Base: fmt.Append(nil, i)})
	}
	listed = append(listed, wire.Name{Directory: idOfPath("dir"), Base: []byte("file")})
	r := startingReplica(all)
	ask := r.Ask
	r.Ask = func(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error) {
		switch {
		case q.Exposed:
			return wire.NameAnswer{Exposed: listed}, nil
		case len(q.IDs) == NameBatch:
			return wire.NameAnswer{}, unix.EIO
		case len(q.IDs) > 0:
			require.Len(t, q.IDs, 1, "both bricks list the name, and it is compared once")
		}
		return ask(ctx, q)
	}
	guarded, err := r.GuardBacklogs(t.Context())
	require.ErrorIs(t, err, unix.EIO)
	require.Equal(t, []uuid.UUID{idOfPath("dir")}, guarded)
}

func TestAStartWaitsForNoBacklogIfTooFewBricksAnswer(t *testing.T) {
	r := startingReplica(newTrees(t, 3), 2)
	ask := r.Ask
	r.Ask = func(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error) {
		require.False(t, q.Exposed)
		return ask(ctx, q)
	}
	_, err := r.GuardBacklogs(t.Context())
	require.NoError(t, err)
}
