package heal

import (
	"context"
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

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// trees is the bricks of a dispersed subvolume, on which a path has the same id.
type trees []brick

func idOfPath(path string) uuid.UUID {
	if path == "." {
		return uuid.UUID{15: 1}
	}
	return uuid.NewSHA1(uuid.Nil, []byte(path))
}

func newTrees(t *testing.T, count int) (all trees) {
	for range count {
		b := newBrick(t)
		all = append(all, b)
		b.identified(b.path, idOfPath("."))
		b.link("../../..", idOfPath("."))
	}
	return all
}

func (b brick) link(target string, gfid uuid.UUID) {
	require.NoError(b.t, os.MkdirAll(filepath.Dir(handleOf(b.path, gfid)), 0o700))
	require.NoError(b.t, os.Symlink(target, handleOf(b.path, gfid)))
}

func (all trees) mkdir(paths ...string) {
	for _, b := range all {
		for _, path := range paths {
			require.NoError(b.t, os.Mkdir(filepath.Join(b.path, path), 0o700))
			b.identified(filepath.Join(b.path, path), idOfPath(path))
			b.link("../../"+handle(idOfPath(filepath.Dir(path)))+"/"+filepath.Base(path), idOfPath(path))
		}
	}
}

func (all trees) touch(paths ...string) {
	for _, b := range all {
		for _, path := range paths {
			file, handle := b.identified(b.create(filepath.Join(b.path, path)), idOfPath(path)), handleOf(b.path, idOfPath(path))
			require.NoError(b.t, os.MkdirAll(filepath.Dir(handle), 0o700))
			require.NoError(b.t, os.Link(file, handle))
			b.noteName(path)
		}
	}
}

func (b brick) noteName(path string) {
	note := idOfPath(filepath.Dir(path)).String() + "/" + filepath.Base(path)
	require.NoError(b.t, unix.Setxattr(filepath.Join(b.path, path), linkPrefix+"0", []byte(note), 0))
}

func (all trees) rename(from, to string) {
	for _, b := range all {
		require.NoError(b.t, os.Rename(filepath.Join(b.path, from), filepath.Join(b.path, to)))
		b.noteName(to)
	}
}

func (all trees) renameDirectory(from, to string) {
	for _, b := range all {
		require.NoError(b.t, errors.Join(os.Rename(filepath.Join(b.path, from), filepath.Join(b.path, to)), os.Remove(handleOf(b.path, idOfPath(from)))))
		b.link("../../"+handle(idOfPath(filepath.Dir(to)))+"/"+filepath.Base(to), idOfPath(from))
	}
}

// comparison calls before ahead of each question to a brick.
func (all trees) comparison(before func(place int, q wire.NameQuery) error) Comparison {
	c := Comparison{Brick: all[0].path, Subvol: state.Subvol{Kind: state.Disperse, Redundancy: len(all) / 3}}
	for place := range all {
		c.Subvol.Slots = append(c.Subvol.Slots, state.Slot{BrickRef: state.BrickRef{ID: uuid.UUID{byte(place)}}})
	}
	c.Ask = func(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error) {
		place := int(q.Brick.ID[0])
		if before != nil {
			if err := before(place, q); err != nil {
				return wire.NameAnswer{}, err
			}
		}
		return ReadNames(ctx, all[place].path, q)
	}
	return c
}

func (all trees) marked() (paths []string) {
	for _, id := range all[0].read(Query{Kind: state.Disperse, Now: time.Now()}).Fragments {
		paths = append(paths, string(PathOf(all[0].path, id)))
	}
	return paths
}

func always() bool { return true }

func TestOnlyDirectoriesWhoseNamesDifferAreMarked(t *testing.T) {
	all := newTrees(t, 3)
	all.mkdir("same", "stray", "lost", "renamed", "swapped", "parent", "nameless")
	for i := range 2 * DirectoryBatch {
		all.mkdir(fmt.Sprint("same/", i))
	}
	all.touch("same/file", "renamed/old", "swapped/file")
	all[1:2].touch("stray/file")
	all[1:].touch("lost/file")
	all[2:].rename("renamed/old", "renamed/new")
	all[2].identified(filepath.Join(all[2].path, "swapped/file"), uuid.New())
	all[:2].mkdir("parent/child")
	all[:2].touch("parent/child/file")
	all[1].create(filepath.Join(all[1].path, "nameless/no-id"))

	found, err := all.comparison(nil).MarkUnlike(t.Context(), always)
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"/stray", "/lost", "/renamed", "/swapped", "/parent"}, all.marked())
	require.Len(t, found, 5)
	require.True(t, all[0].read(Query{Kind: state.Disperse, Now: time.Now()}).Directories)
}

func TestChangesUnderWayNeitherPassForADifferenceNorHideOne(t *testing.T) {
	all := newTrees(t, 3)
	all.mkdir("busy", "behind")
	all[:2].touch("behind/lost")
	made := 0
	found, err := all.comparison(func(int, wire.NameQuery) error {
		made++
		all.touch(fmt.Sprint("busy/", made), fmt.Sprint("behind/", made))
		return nil
	}).MarkUnlike(t.Context(), always)
	require.NoError(t, err)
	require.Len(t, found, 1)
	require.Equal(t, []string{"/behind"}, all.marked())
}

func TestADirectoryThatAClientMarkedDuringTheWalkIsToldFromOneWithNoMark(t *testing.T) {
	all := newTrees(t, 3)
	all.mkdir("silent", "marked")
	all[:2].touch("silent/file", "marked/file")
	found, err := all.comparison(func(_ int, q wire.NameQuery) error {
		if len(q.IDs) == 0 {
			return nil
		}
		return unix.Setxattr(filepath.Join(all[0].path, "marked"), disperseDirty, []byte{7: 1, 15: 0}, 0)
	}).MarkUnlike(t.Context(), always)
	require.NoError(t, err)
	require.Equal(t, map[uuid.UUID]bool{idOfPath("silent"): false, idOfPath("marked"): true}, found)
}

func TestNothingIsMarkedIfAHealWouldTakeTheLastNameOfAWholeFile(t *testing.T) {
	for renamed, nameless := range map[int]bool{1: false, 2: false, 3: true, 4: false, 5: false} {
		all := newTrees(t, 6)
		all.mkdir("from", "to", "other")
		all.touch("from/file")
		all[:1].touch("other/stray")
		all[:renamed].rename("from/file", "to/file")
		_, err := all.comparison(nil).MarkUnlike(t.Context(), always)
		if nameless {
			require.ErrorIs(t, err, ErrNameless)
			require.ErrorContains(t, err, `/file"`)
			require.Empty(t, all.marked())
		} else {
			require.NoError(t, err)
			require.ElementsMatch(t, []string{"/from", "/to", "/other"}, all.marked(), "renamed on %d", renamed)
		}
	}
}

func TestARenamedDirectoryIsKeptFromAHealUnlessEnoughBricksAgreeOnItsName(t *testing.T) {
	all := newTrees(t, 6)
	all.mkdir("old")
	all.touch("deleted")
	for _, b := range all[1:] {
		require.NoError(t, os.Remove(filepath.Join(b.path, "deleted"))) // Its handle stays.
	}
	for renamed, want := range []error{nil, nil, ErrNameless, nil} {
		all[renamed:renamed+1].renameDirectory("old", "new")
		_, err := all.comparison(nil).MarkUnlike(t.Context(), always)
		require.ErrorIs(t, err, want, "renamed on %d", renamed+1)
	}
}

func TestWhatAHealWouldDestroyIsFoundWhereverItLies(t *testing.T) {
	splitWithout := func(lacking int) func(trees) {
		return func(all trees) {
			others := slices.Delete(slices.Clone(all), lacking, lacking+1)
			others.mkdir("dir", "dir/below")
			others.touch("dir/below/file")
			others[1:].rename("dir/below/file", "dir/below/file2")
		}
	}
	for name, test := range map[string]struct {
		bricks int
		plant  func(trees)
	}{
		"below a directory that the walking brick lacks": {3, splitWithout(0)},
		"below a directory that another brick lacks":     {3, splitWithout(2)},
		"in two directories that are both outvoted": {6, func(all trees) {
			all[:3].mkdir("old")
			all[3:].mkdir("new")
			all.touch("file")
			all[:3].rename("file", "old/file")
			all[3:].rename("file", "new/file")
		}},
		"deep in a renamed directory": {3, func(all trees) {
			all.mkdir("old", "old/below")
			all[:2].touch("old/below/file")
			all[1:2].renameDirectory("old", "new")
		}},
		"beside a fragment that is behind": {3, func(all trees) {
			all.touch("file")
			for _, b := range all[:2] {
				b.mark(filepath.Join(b.path, "file"), disperseVersion, 7)
			}
			all[1:2].rename("file", "file2")
		}},
	} {
		all := newTrees(t, test.bricks)
		test.plant(all)
		_, err := all.comparison(nil).MarkUnlike(t.Context(), always)
		require.ErrorIs(t, err, ErrNameless, name)
		require.ErrorContains(t, err, "/file", name)
		require.Empty(t, all.marked(), name)
	}
}

func TestTreesThatOneBrickAloneHasOrLacksOrNamesOtherwiseAreHealed(t *testing.T) {
	for odd := range 3 {
		all := newTrees(t, 3)
		one, others := all[odd:odd+1], slices.Delete(slices.Clone(all), odd, odd+1)
		for top, holders := range map[string]trees{"deleted": one, "lost": others, "old": all} {
			holders.mkdir(top, top+"/below")
			holders.touch(top+"/file", top+"/below/file")
		}
		one.renameDirectory("old", "new")
		_, err := all.comparison(nil).MarkUnlike(t.Context(), always)
		require.NoError(t, err)
		require.Equal(t, []string{"/"}, all.marked())
	}
}

func TestThePartsOfADirectoryHoldEachNameOnce(t *testing.T) {
	all := newTrees(t, 1)
	var want, got []string
	for i := range 30 {
		want = append(want, fmt.Sprint("name\xff", i))
	}
	all.touch(want...)
	parts := partsFor([]wire.DirectoryDigest{{Present: true}, {Present: true, Count: 2 * PartSize}})
	for part := range parts {
		entries, err := entriesOf(t.Context(), all[0].path, wire.DirectoryPart{Directory: idOfPath("."), Part: part, Of: parts})
		require.NoError(t, err)
		require.Less(t, len(entries), len(want))
		got = append(got, Column(entries, func(e wire.Entry) string { return string(e.Base) })...)
	}
	require.ElementsMatch(t, want, got)
}

func TestDirectoriesThatNoPathReachesDoNotEndAComparison(t *testing.T) {
	all := newTrees(t, 3)
	all[:1].touch("stray")
	looped, parent, long := uuid.New(), idOfPath("."), strings.Repeat("n", 250)
	all[0].link("../../"+handle(looped)+"/self", looped)
	for range unix.PathMax/len(long) + 1 {
		child := uuid.New()
		all[0].link("../../"+handle(parent)+"/"+long, child)
		parent = child
	}
	_, err := all.comparison(nil).MarkUnlike(t.Context(), always)
	require.NoError(t, err)
	require.Equal(t, []string{"/"}, all.marked())
}

func TestAComparisonThatMissesABrickOrIsCalledOffIsNotComplete(t *testing.T) {
	all, silent := newTrees(t, 3), errors.New("no answer")
	all[:1].touch("stray")
	// The questions are for heals, digests, entries, ids and names.
	for failing := range 5 {
		asked := 0
		_, err := all.comparison(func(place int, _ wire.NameQuery) error {
			if place == 2 {
				if asked++; asked > failing {
					return silent
				}
			}
			return nil
		}).MarkUnlike(t.Context(), always)
		require.ErrorIs(t, err, silent)
	}
	_, err := all.comparison(nil).MarkUnlike(t.Context(), func() bool { return false })
	require.ErrorIs(t, err, ErrUnwanted)
	require.Empty(t, all.marked())

	_, err = ReadNames(t.Context(), t.TempDir(), wire.NameQuery{})
	require.Error(t, err, "a bare mount point passed for a brick")
}

func TestADoubtStandsUntilAComparisonThatBeganAfterItSucceeds(t *testing.T) {
	doubt := Doubt(newBrick(t).path)
	require.False(t, doubt.Stands())
	require.NoError(t, doubt.Raise())
	require.Error(t, doubt.Resolve(func() error { return errors.New("they differ") }))
	require.True(t, doubt.Stands())
	require.NoError(t, doubt.Resolve(doubt.Raise))
	require.True(t, doubt.Stands())
	require.NoError(t, doubt.Resolve(func() error {
		require.True(t, doubt.Stands())
		return nil
	}))
	require.False(t, doubt.Stands())
}
