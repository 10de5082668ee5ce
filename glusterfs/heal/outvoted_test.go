package heal

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// startingReplica is the start of the first brick, while some others are silent.
func startingReplica(all trees, silent ...int) Return {
	c := all.comparison(func(place int, _ wire.NameQuery) error {
		if place == 0 || slices.Contains(silent, place) {
			return errors.New("it does not run")
		}
		return nil
	})
	for place := range all {
		c.Subvol.Slots[place].Name = fmt.Sprint("slot-", place)
	}
	return Return{Brick: c.Brick, Slot: c.Subvol.Slots[0], Subvol: c.Subvol, Ask: c.Ask, Blame: func(_ context.Context, b wire.Blame) error {
		return BlameNames(all[b.Brick.ID[0]].path, b)
	}}
}

func (b brick) blames(dir string) []string {
	m, err := MarksAt(filepath.Join(b.path, dir))
	require.NoError(b.t, err)
	return m.Blames
}

func TestAReturningReplicaIsBlamedOnlyWhereItCouldUndoWhatMostBricksHave(t *testing.T) {
	all := newTrees(t, 3)
	all.mkdir("lost", "removed", "alike", "no-source")
	all[1:].touch("lost/file", "no-source/file")
	all[1:2].touch("removed/file")
	all[:1].touch("removed/new")
	all.touch("alike/file")
	for _, dir := range []string{"lost", "removed", "alike"} {
		require.NoError(t, BlameNames(all[0].path, wire.Blame{Directory: idOfPath(dir), Slot: "slot-1"}))
	}

	confessed, err := startingReplica(all, 2).Confess(t.Context())
	require.ErrorIs(t, err, ErrTooFew)
	require.Empty(t, confessed, "the silent brick may have seen a removal")

	confessed, err = startingReplica(all).Confess(t.Context())
	require.NoError(t, err)
	require.Equal(t, []uuid.UUID{idOfPath("lost")}, confessed)
	for _, b := range all[1:] {
		require.Equal(t, []string{"slot-0"}, b.blames("lost"))
		require.Equal(t, 1, b.read(Query{Kind: state.Replicate}).Entries)
	}
}

func TestHalfOfTheReplicasCannotOutvoteTheRest(t *testing.T) {
	for _, count := range []int{2, 4} {
		all := newTrees(t, count)
		all[count/2:].touch("removed")
		all[:1].touch("new")
		require.NoError(t, BlameNames(all[0].path, wire.Blame{Directory: idOfPath("."), Slot: "slot-1"}))
		confessed, err := startingReplica(all).Confess(t.Context())
		require.NoError(t, err)
		require.Empty(t, confessed)
	}
}

func TestADirectoryThatCannotBeMarkedCostsNoOtherItsMark(t *testing.T) {
	all := newTrees(t, 3)
	for i := range DirectoryBatch + 1 {
		dir := fmt.Sprint(i)
		all.mkdir(dir)
		all[1:].touch(dir + "/file")
		require.NoError(t, BlameNames(all[0].path, wire.Blame{Directory: idOfPath(dir), Slot: "slot-1"}))
	}
	r, refusal := startingReplica(all), errors.New("no room")
	next := refusal
	r.Blame = func(context.Context, wire.Blame) (err error) {
		err, next = next, nil
		return err
	}
	confessed, err := r.Confess(t.Context())
	require.ErrorIs(t, err, refusal)
	require.Len(t, confessed, DirectoryBatch)
}
