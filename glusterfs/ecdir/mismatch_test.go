package ecdir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/bricktest"
	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func TestOnlyDirectoriesWhoseNamesDifferAreMarked(t *testing.T) {
	all := bricktest.NewTrees(t, 3)
	all.Mkdir("same", "stray", "lost", "renamed", "swapped", "parent", "nameless")
	for i := range 2 * compare.DirectoryBatch {
		all.Mkdir(fmt.Sprint("same/", i))
	}
	all.Touch("same/file", "renamed/old", "swapped/file")
	all[1:2].Touch("stray/file")
	all[1:].Touch("lost/file")
	all[2:].Rename("renamed/old", "renamed/new")
	all[2].Identified(filepath.Join(all[2].Path, "swapped/file"), uuid.New())
	all[:2].Mkdir("parent/child")
	all[:2].Touch("parent/child/file")
	all[1].Create(filepath.Join(all[1].Path, "nameless/no-id"))

	found, err := MarkMismatched(t.Context(), all.Comparison(nil), bricktest.Always)
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"/stray", "/lost", "/renamed", "/swapped", "/parent"}, all.Marked())
	require.Len(t, found, 5)
	require.True(t, all[0].Read(healindex.Query{Kind: state.Disperse, Now: time.Now()}).Directories)
}

func TestChangesUnderWayNeitherPassForADifferenceNorHideOne(t *testing.T) {
	all := bricktest.NewTrees(t, 3)
	all.Mkdir("busy", "behind")
	all[:2].Touch("behind/lost")
	made := 0
	found, err := MarkMismatched(t.Context(), all.Comparison(func(int, wire.NameQuery) error {
		made++
		all.Touch(fmt.Sprint("busy/", made), fmt.Sprint("behind/", made))
		return nil
	}), bricktest.Always)
	require.NoError(t, err)
	require.Len(t, found, 1)
	require.Equal(t, []string{"/behind"}, all.Marked())
}

func TestADirectoryThatAClientMarkedDuringTheWalkIsToldFromOneWithNoMark(t *testing.T) {
	all := bricktest.NewTrees(t, 3)
	all.Mkdir("silent", "marked")
	all[:2].Touch("silent/file", "marked/file")
	found, err := MarkMismatched(t.Context(), all.Comparison(func(_ int, q wire.NameQuery) error {
		if len(q.IDs) == 0 {
			return nil
		}
		return unix.Setxattr(filepath.Join(all[0].Path, "marked"), ondisk.ECDirty, []byte{7: 1, 15: 0}, 0)
	}), bricktest.Always)
	require.NoError(t, err)
	require.Equal(t, map[uuid.UUID]bool{bricktest.ID("silent"): false, bricktest.ID("marked"): true}, found)
}

func TestNothingIsMarkedIfAHealWouldTakeTheLastNameOfAWholeFile(t *testing.T) {
	for renamed, nameless := range map[int]bool{1: false, 2: false, 3: true, 4: false, 5: false} {
		all := bricktest.NewTrees(t, 6)
		all.Mkdir("from", "to", "other")
		all.Touch("from/file")
		all[:1].Touch("other/stray")
		all[:renamed].Rename("from/file", "to/file")
		_, err := MarkMismatched(t.Context(), all.Comparison(nil), bricktest.Always)
		if nameless {
			require.ErrorIs(t, err, ErrNameless)
			require.ErrorContains(t, err, `/file"`)
			require.Empty(t, all.Marked())
		} else {
			require.NoError(t, err)
			require.ElementsMatch(t, []string{"/from", "/to", "/other"}, all.Marked(), "renamed on %d", renamed)
		}
	}
}

func TestARenamedDirectoryIsKeptFromAHealUnlessEnoughBricksAgreeOnItsName(t *testing.T) {
	all := bricktest.NewTrees(t, 6)
	all.Mkdir("old")
	all.Touch("deleted")
	for _, b := range all[1:] {
		require.NoError(t, os.Remove(filepath.Join(b.Path, "deleted"))) // Its handle stays.
	}
	for renamed, want := range []error{nil, nil, ErrNameless, nil} {
		all[renamed:renamed+1].RenameDirectory("old", "new")
		_, err := MarkMismatched(t.Context(), all.Comparison(nil), bricktest.Always)
		require.ErrorIs(t, err, want, "renamed on %d", renamed+1)
	}
}

func TestWhatAHealWouldDestroyIsFoundWhereverItLies(t *testing.T) {
	splitWithout := func(lacking int) func(bricktest.Trees) {
		return func(all bricktest.Trees) {
			others := slices.Delete(slices.Clone(all), lacking, lacking+1)
			others.Mkdir("dir", "dir/below")
			others.Touch("dir/below/file")
			others[1:].Rename("dir/below/file", "dir/below/file2")
		}
	}
	for name, test := range map[string]struct {
		bricks int
		plant  func(bricktest.Trees)
	}{
		"below a directory that the walking brick lacks": {3, splitWithout(0)},
		"below a directory that another brick lacks":     {3, splitWithout(2)},
		"in two directories that are both outvoted": {6, func(all bricktest.Trees) {
			all[:3].Mkdir("old")
			all[3:].Mkdir("new")
			all.Touch("file")
			all[:3].Rename("file", "old/file")
			all[3:].Rename("file", "new/file")
		}},
		"deep in a renamed directory": {3, func(all bricktest.Trees) {
			all.Mkdir("old", "old/below")
			all[:2].Touch("old/below/file")
			all[1:2].RenameDirectory("old", "new")
		}},
		"beside a fragment that is behind": {3, func(all bricktest.Trees) {
			all.Touch("file")
			for _, b := range all[:2] {
				b.Mark(filepath.Join(b.Path, "file"), ondisk.ECVersion, 7)
			}
			all[1:2].Rename("file", "file2")
		}},
	} {
		all := bricktest.NewTrees(t, test.bricks)
		test.plant(all)
		_, err := MarkMismatched(t.Context(), all.Comparison(nil), bricktest.Always)
		require.ErrorIs(t, err, ErrNameless, name)
		require.ErrorContains(t, err, "/file", name)
		require.Empty(t, all.Marked(), name)
	}
}

func TestTreesThatOneBrickAloneHasOrLacksOrNamesOtherwiseAreHealed(t *testing.T) {
	for odd := range 3 {
		all := bricktest.NewTrees(t, 3)
		one, others := all[odd:odd+1], slices.Delete(slices.Clone(all), odd, odd+1)
		for top, holders := range map[string]bricktest.Trees{"deleted": one, "lost": others, "old": all} {
			holders.Mkdir(top, top+"/below")
			holders.Touch(top+"/file", top+"/below/file")
		}
		one.RenameDirectory("old", "new")
		_, err := MarkMismatched(t.Context(), all.Comparison(nil), bricktest.Always)
		require.NoError(t, err)
		require.Equal(t, []string{"/"}, all.Marked())
	}
}

func TestDirectoriesThatNoPathReachesDoNotEndAComparison(t *testing.T) {
	all := bricktest.NewTrees(t, 3)
	all[:1].Touch("stray")
	looped, parent, long := uuid.New(), bricktest.ID("."), strings.Repeat("n", 250)
	all[0].Link("../../"+bricktest.Handle(looped)+"/self", looped)
	for range unix.PathMax/len(long) + 1 {
		child := uuid.New()
		all[0].Link("../../"+bricktest.Handle(parent)+"/"+long, child)
		parent = child
	}
	_, err := MarkMismatched(t.Context(), all.Comparison(nil), bricktest.Always)
	require.NoError(t, err)
	require.Equal(t, []string{"/"}, all.Marked())
}

func TestAComparisonThatMissesABrickOrIsCalledOffIsNotComplete(t *testing.T) {
	all, silent := bricktest.NewTrees(t, 3), errors.New("no answer")
	all[:1].Touch("stray")
	// The questions are for heals, digests, entries, ids and names.
	for failing := range 5 {
		asked := 0
		_, err := MarkMismatched(t.Context(), all.Comparison(func(place int, _ wire.NameQuery) error {
			if place == 2 {
				asked++
				if asked > failing {
					return silent
				}
			}
			return nil
		}), bricktest.Always)
		require.ErrorIs(t, err, silent)
	}
	_, err := MarkMismatched(t.Context(), all.Comparison(nil), func() bool { return false })
	require.ErrorIs(t, err, ondisk.ErrUnwanted)
	require.Empty(t, all.Marked())

	_, err = compare.ReadNames(t.Context(), t.TempDir(), wire.NameQuery{})
	require.Error(t, err, "a bare mount point passed for a brick")
}
