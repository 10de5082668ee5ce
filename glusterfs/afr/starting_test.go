package afr

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/glusterfs/bricktest"
	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// startingReplica is the start of the first brick, while some others are silent.
func startingReplica(all bricktest.Trees, silent ...int) StartingReplica {
	c := all.Comparison(func(place int, _ wire.NameQuery) error {
		if place == 0 || slices.Contains(silent, place) {
			return errors.New("it does not run")
		}
		return nil
	})
	for place := range all {
		c.Subvol.Slots[place].Name = fmt.Sprint("slot-", place)
	}
	blame := func(_ context.Context, b wire.Blame) error {
		return BlameNames(all[b.Brick.ID[0]].Path, b)
	}
	return StartingReplica{Brick: c.Brick, Slot: c.Subvol.Slots[0], Subvol: c.Subvol, Ask: c.Ask, Blame: blame}
}

func TestAStartingReplicaIsBlamedOnlyWhereItCouldUndoWhatMostBricksHave(t *testing.T) {
	all := bricktest.NewTrees(t, 3)
	all.Mkdir("lost", "removed", "alike", "no-source")
	all[1:].Touch("lost/file", "no-source/file")
	all[1:2].Touch("removed/file")
	all[:1].Touch("removed/new")
	all.Touch("alike/file")
	for _, dir := range []string{"lost", "removed", "alike"} {
		require.NoError(t, BlameNames(all[0].Path, wire.Blame{Directory: bricktest.ID(dir), Slot: "slot-1"}))
	}

	blamed, err := startingReplica(all, 2).BlameLostEntries(t.Context())
	require.ErrorIs(t, err, ErrTooFew)
	require.Empty(t, blamed, "the silent brick may have seen a removal")

	blamed, err = startingReplica(all).BlameLostEntries(t.Context())
	require.NoError(t, err)
	require.Equal(t, []uuid.UUID{bricktest.ID("lost")}, blamed)
	for _, b := range all[1:] {
		require.Equal(t, []string{"slot-0"}, b.Blames("lost"))
		require.Equal(t, 1, b.Read(healindex.Query{Kind: state.Replicate}).Entries)
	}
}

func TestHalfOfTheReplicasCannotOutvoteTheRest(t *testing.T) {
	for _, count := range []int{2, 4} {
		all := bricktest.NewTrees(t, count)
		all[count/2:].Touch("removed")
		all[:1].Touch("new")
		require.NoError(t, BlameNames(all[0].Path, wire.Blame{Directory: bricktest.ID("."), Slot: "slot-1"}))
		blamed, err := startingReplica(all).BlameLostEntries(t.Context())
		require.NoError(t, err)
		require.Empty(t, blamed)
	}
}

func TestADirectoryThatCannotBeMarkedCostsNoOtherItsMark(t *testing.T) {
	all := bricktest.NewTrees(t, 3)
	for i := range compare.DirectoryBatch + 1 {
		dir := fmt.Sprint(i)
		all.Mkdir(dir)
		all[1:].Touch(dir + "/file")
		require.NoError(t, BlameNames(all[0].Path, wire.Blame{Directory: bricktest.ID(dir), Slot: "slot-1"}))
	}
	r, refusal := startingReplica(all), errors.New("no room")
	next := refusal
	r.Blame = func(context.Context, wire.Blame) (err error) {
		err, next = next, nil
		return err
	}
	blamed, err := r.BlameLostEntries(t.Context())
	require.ErrorIs(t, err, refusal)
	require.Len(t, blamed, compare.DirectoryBatch)
}
