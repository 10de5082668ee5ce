package afr

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/bricktest"
	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func TestAReplicaThatBlamesNobodyIsBlamedForTheNamesOfSyncedFilesThatItLost(t *testing.T) {
	all := bricktest.NewTrees(t, 3)
	all.Mkdir("lost", "above", "written", "missed", "beside", "removed")
	all[1:].Mkdir("above/lost")
	all[1:].Touch("lost/file", "above/lost/file", "missed/file", "beside/missed", "beside/lost")
	all.Touch("written/file")
	all[1:].MissedWrite("slot-0", "lost/file", "above/lost/file", "written/file", "missed/file", "beside/missed", "beside/lost")
	all[1:].MissedCreate("slot-0", "missed/file")
	all[1:].MissedCreate("slot-0", "beside/missed")
	all[1:2].Touch("removed/file")
	all[1:2].MissedWrite("slot-0", "removed/file")

	protected, err := startingReplica(all, 2).ProtectEntries(t.Context())
	require.NoError(t, err)
	require.Empty(t, protected, "the silent brick may have seen a removal")

	protected, err = startingReplica(all).ProtectEntries(t.Context())
	require.NoError(t, err)
	require.ElementsMatch(t, []uuid.UUID{
		bricktest.ID("lost"), bricktest.ID("above"), bricktest.ID("above/lost"), bricktest.ID("beside"),
	}, protected)
	for _, b := range all[1:] {
		require.Equal(t, []string{"slot-0"}, b.Blames("lost"))
		require.Equal(t, []string{"slot-0"}, b.Blames("above"))
	}
}

func TestTheLastReplicaToStartHasARunningOneBlamedForANameThatItLost(t *testing.T) {
	all := bricktest.NewTrees(t, 3)
	all.Mkdir("dir")
	all[:2].Touch("dir/file")
	all[:2].MissedWrite("slot-2", "dir/file")

	protected, err := startingReplica(all).ProtectEntries(t.Context())
	require.NoError(t, err)
	require.Equal(t, []uuid.UUID{bricktest.ID("dir")}, protected)
	for _, b := range all[:2] {
		require.Equal(t, []string{"slot-2"}, b.Blames("dir"))
	}
	require.Empty(t, all[2].Blames("dir"))
}

func TestARunningReplicaIsBlamedOnlyInADirectoryThatHasNoMark(t *testing.T) {
	all := bricktest.NewTrees(t, 3)
	all.Mkdir("clean", "marked")
	all[1:].Touch("clean/file", "marked/file")
	all[1:].MissedWrite("slot-0", "clean/file", "marked/file")
	all[:1].Touch("marked/other")
	all[:1].MissedCreate("slot-1", "marked/other")
	volume := uuid.New()
	for _, b := range all {
		require.NoError(t, unix.Setxattr(b.Path, ondisk.VolumeIDAttribute, volume[:], 0))
	}

	r := startingReplica(all)
	r.Running = true
	protected, err := r.ProtectEntries(t.Context())
	require.NoError(t, err)
	require.Equal(t, []uuid.UUID{bricktest.ID("clean")}, protected)
}

func TestARemovalBetweenTheLooksAtTwoBricksBlamesNeither(t *testing.T) {
	all := bricktest.NewTrees(t, 3)
	all.Touch("file")
	all[1:].MissedWrite("slot-0", "file")
	r := startingReplica(all)
	ask := r.Ask
	r.Ask = func(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error) {
		if q.Brick.ID[0] == 2 && len(q.IDs) > 0 {
			require.NoError(t, errors.Join(os.RemoveAll(all[1].Path+"/file"), os.RemoveAll(all[2].Path+"/file")))
		}
		return ask(ctx, q)
	}
	protected, err := r.ProtectEntries(t.Context())
	require.NoError(t, err)
	require.Empty(t, protected)
}

func TestAStartThatRunsOutOfTimeKeepsItsBlamesAndMakesNoMore(t *testing.T) {
	all := bricktest.NewTrees(t, 3)
	all.Mkdir("one", "two")
	all[1:].Touch("one/file", "two/file")
	all[1:].MissedWrite("slot-0", "one/file", "two/file")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r := startingReplica(all)
	r.Blame = func(context.Context, wire.Blame) error {
		cancel()
		return nil
	}
	protected, err := r.ProtectEntries(ctx)
	require.ErrorIs(t, err, context.Canceled)
	require.Len(t, protected, 1)
}

func TestABacklogThatCannotBeReadLeavesTheOthersProtected(t *testing.T) {
	all := bricktest.NewTrees(t, 3)
	all.Mkdir("dir")
	all[1:].Touch("dir/file")
	all[1:].MissedWrite("slot-0", "dir/file")
	r := startingReplica(all)
	ask := r.Ask
	r.Ask = func(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error) {
		if q.Unprotected && q.Brick.ID[0] == 1 {
			return wire.NameAnswer{}, unix.EIO
		}
		return ask(ctx, q)
	}
	protected, err := r.ProtectEntries(t.Context())
	require.ErrorIs(t, err, unix.EIO)
	require.Equal(t, []uuid.UUID{bricktest.ID("dir")}, protected)
}

func TestABatchOfNamesThatCannotBeReadLeavesTheNextProtected(t *testing.T) {
	all := bricktest.NewTrees(t, 3)
	all.Mkdir("dir")
	all[1:].Touch("dir/file")
	var listed []wire.Name
	for i := range compare.NameBatch {
		listed = append(listed, wire.Name{Directory: bricktest.ID("dir"), Base: fmt.Append(nil, i)})
	}
	listed = append(listed, wire.Name{Directory: bricktest.ID("dir"), Base: []byte("file")})
	r := startingReplica(all)
	ask := r.Ask
	r.Ask = func(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error) {
		switch {
		case q.Unprotected:
			return wire.NameAnswer{Unprotected: listed}, nil
		case len(q.IDs) == compare.NameBatch:
			return wire.NameAnswer{}, unix.EIO
		case len(q.IDs) > 0:
			require.Len(t, q.IDs, 1, "both bricks list the name, and it is compared once")
		}
		return ask(ctx, q)
	}
	protected, err := r.ProtectEntries(t.Context())
	require.ErrorIs(t, err, unix.EIO)
	require.Equal(t, []uuid.UUID{bricktest.ID("dir")}, protected)
}

func TestAStartWaitsForNoBacklogIfTooFewBricksAnswer(t *testing.T) {
	r := startingReplica(bricktest.NewTrees(t, 3), 2)
	ask := r.Ask
	r.Ask = func(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error) {
		require.False(t, q.Unprotected)
		return ask(ctx, q)
	}
	_, err := r.ProtectEntries(t.Context())
	require.NoError(t, err)
}
