package ecdir

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/bricktest"
	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func noLookUp(wire.Name) error { return nil }

// begin marks directories as a client does that has not reached every brick.
func begin(all bricktest.Trees, dirs ...string) {
	for _, b := range all {
		for _, dir := range dirs {
			dirty, id := make([]byte, 16), b.Names()[dir]
			_, _ = unix.Getxattr(filepath.Join(b.Path, dir), ondisk.ECDirty, dirty) // It starts at zero.
			dirty[7]++
			require.NoError(b.T, unix.Setxattr(filepath.Join(b.Path, dir), ondisk.ECDirty, dirty, 0))
			require.NoError(b.T, (&ondisk.IndexWriter{Brick: b.Path}).Add(id))
		}
	}
}

// mv renames as a brick does, whatever has been renamed before.
func mv(all bricktest.Trees, from, to string) {
	begin(all, filepath.Dir(from), filepath.Dir(to))
	for _, b := range all {
		id := b.Names()[from]
		old := dirEntry{brick: b.Path, Name: b.NameOf(from)}
		next := dirEntry{dir: filepath.Join(b.Path, filepath.Dir(to)), Name: b.NameOf(to)}
		require.NoError(b.T, errors.Join(os.Rename(filepath.Join(b.Path, from), next.path()), old.noteMove(id, next, false)))
	}
}

// follow calls Follow for all backlogs, with so many more bricks that do not answer.
func follow(all bricktest.Trees, silent int) (moved int) {
	r := Renames{Comparison: all.Comparison(nil), Silent: silent}
	r.Subvol.Redundancy = (len(all)+silent)/3 - silent
	r.Move = func(ctx context.Context, m wire.NameMove) error {
		if err := StillDue(ctx, m, r.Ask); err != nil {
			return err
		}
		return MoveName(all[m.Brick.ID[0]].Path, m, noLookUp)
	}
	var entries []wire.Entry
	for _, b := range all {
		marked, _, err := compare.MarkedEntries(b.T.Context(), b.Path)
		require.NoError(b.T, err)
		entries = append(entries, marked...)
	}
	moved, err := r.Follow(all[0].T.Context(), entries)
	require.NoError(all[0].T, err)
	return moved
}

// pathsOf lists those of one file on each brick.
func pathsOf(all bricktest.Trees, id uuid.UUID) []string {
	return compare.Column(all, func(b bricktest.Brick) string {
		names := b.Names()
		maps.DeleteFunc(names, func(_ string, found uuid.UUID) bool { return found != id })
		return strings.Join(slices.Sorted(maps.Keys(names)), " ")
	})
}

// Bricks that are stopped have no locks of GlusterFS's, and each one's peer looks as it starts.
func TestALookBesideAnotherPeersMoveFindsTheFileUnderOneName(t *testing.T) {
	all := bricktest.NewTrees(t, 1)
	all.Touch("old")
	id, from, to := bricktest.ID("old"), all[0].NameOf("old"), all[0].NameOf("new")
	// The names between leave time for a move.
	q := wire.NameQuery{IDs: slices.Concat([]wire.Name{from}, slices.Repeat([]wire.Name{all[0].NameOf("other")}, 50), []wire.Name{to})}
	moved := make(chan error, 1)
	go func() {
		var err error
		for range 200 {
			err = errors.Join(err, MoveName(all[0].Path, wire.NameMove{ID: id, From: from, To: to}, noLookUp))
			from, to = to, from
		}
		moved <- err
	}()
	for len(moved) == 0 {
		a, err := compare.ReadNames(t.Context(), all[0].Path, q)
		assert.NoError(t, err)
		if !assert.Equal(t, 1, quorum.Votes(a.IDs, id)) {
			break
		}
	}
	require.NoError(t, <-moved)
}

func TestALinkThatIsRemovedDuringALookStaysRemoved(t *testing.T) {
	all := bricktest.NewTrees(t, 3)
	all.Touch("first")
	for _, b := range all {
		old, next := dirEntry{Name: b.NameOf("first")}, dirEntry{dir: b.Path, Name: b.NameOf("second")}
		require.NoError(t, errors.Join(os.Link(b.Path+"/first", next.path()), old.noteMove(bricktest.ID("first"), next, true)))
	}
	remove := func(from bricktest.Trees, name string) {
		begin(from, ".")
		for _, b := range from {
			assert.NoError(t, os.Remove(filepath.Join(b.Path, name)))
		}
	}
	remove(all[1:], "first")
	var once sync.Once
	r := Renames{Comparison: all.Comparison(func(_ int, q wire.NameQuery) error {
		if len(q.IDs) > 0 {
			once.Do(func() { remove(all[:2], "second") })
		}
		return nil
	})}
	s, err := r.readTable(t.Context(), []wire.Entry{{ID: bricktest.ID("."), IsDir: true}})
	require.NoError(t, err)
	require.Equal(t, []string{"first", "", "second"}, pathsOf(all, bricktest.ID("first")))
	for _, m := range s.moves() {
		require.Zero(t, m.To)
	}
}

func TestABrickTakesAnySeriesOfRenamesThatItMissed(t *testing.T) {
	for seed := range uint64(20) {
		all, random := bricktest.NewTrees(t, 3), rand.New(rand.NewPCG(seed, 0))
		dirs := map[uuid.UUID]bool{bricktest.ID("."): true}
		for _, dir := range []string{"0", "1", "0/0", "0/0/0"} {
			all.Mkdir(dir)
			dirs[bricktest.ID(dir)] = true
		}
		all.Touch("2", "0/1", "1/0", "0/0/1")
		all[:2].Mkdir("new", "new/0")
		dirs[bricktest.ID("new")], dirs[bricktest.ID("new/0")] = true, true
		held := slices.Collect(maps.Values(all[2].Names()))
		for range 30 {
			names := all[0].Names()
			paths := slices.Sorted(maps.Keys(names))
			from, into := paths[1+random.IntN(len(paths)-1)], paths[random.IntN(len(paths))]
			to := filepath.Join(into, fmt.Sprint(random.IntN(3)))
			if dirs[names[into]] && names[to] == uuid.Nil && !strings.HasPrefix(to, from+"/") {
				mv(all[:2], from, to)
			}
		}
		want := all[0].Names()
		follow(all, 0)
		require.Equal(t, want, all[0].Names())
		for _, id := range held {
			paths := pathsOf(all, id)
			require.Equal(t, paths[0], paths[2], "seed %d", seed)
			require.Equal(t, ondisk.PathOf(all[0].Path, id) == nil, ondisk.PathOf(all[2].Path, id) == nil)
			if dirs[id] {
				require.Equal(t, ondisk.PathOf(all[0].Path, id), ondisk.PathOf(all[2].Path, id))
			}
		}
		require.Zero(t, follow(all, 0))
	}
}

func TestEachBrickThatHoldsAFileGetsTheNamesThatLast(t *testing.T) {
	link := func(some bricktest.Trees, to string) {
		begin(some, filepath.Dir(to))
		for _, b := range some {
			require.NoError(t, os.Link(filepath.Join(b.Path, "a/file"), filepath.Join(b.Path, to)))
		}
	}
	rm := func(some bricktest.Trees, path string) {
		begin(some, filepath.Dir(path))
		for _, b := range some {
			require.NoError(t, os.Remove(filepath.Join(b.Path, path)))
		}
	}
	for name, test := range map[string]struct {
		silent int
		plant  func(bricktest.Trees)
		want   []string
	}{
		"a missed link": {0, func(all bricktest.Trees) { link(all[:2], "b/link") },
			slices.Repeat([]string{"a/file b/link"}, 3)},
		"a missed removal": {0, func(all bricktest.Trees) { rm(all[:2], "a/file") },
			[]string{"", "", "a/file"}},
		"a rename that reached one": {0, func(all bricktest.Trees) { mv(all[:1], "a/file", "b/new") },
			slices.Repeat([]string{"a/file"}, 3)},
		"a rename that reached one, after one that missed another": {0, func(all bricktest.Trees) {
			mv(all[:2], "a/file", "b/x")
			begin(all[1:2], "b", "b")
			mv(all[:1], "b/x", "b/y")
		}, slices.Repeat([]string{"b/x"}, 3)},
		"a rename that replaced a file on one of two": {0, func(all bricktest.Trees) {
			all.Touch("b/target")
			rm(all[2:], "a/file")
			begin(all[:2], "a")
			mv(all[1:2], "a/file", "b/target")
			begin(all[:1], "a", "b")
		}, []string{"b/target", "b/target", ""}},
		"links that were removed on different bricks": {0, func(all bricktest.Trees) {
			link(all, "a/link")
			rm(all[:2], "a/file")
			rm(all[1:], "a/link")
		}, []string{"a/link", "", "a/file"}},
		"a name that hangs on a silent brick": {1, func(all bricktest.Trees) { mv(all[:1], "a/file", "b/new") },
			[]string{"b/new", "a/file"}},
		"a rename that half of the bricks took": {0, func(all bricktest.Trees) { mv(all[:3], "a/file", "b/new") },
			slices.Repeat([]string{"b/new"}, 6)},
		"the only name that a silent brick could carry": {1, func(all bricktest.Trees) { mv(all[:3], "a/file", "b/new") },
			slices.Repeat([]string{"b/new"}, 5)},
	} {
		all := bricktest.NewTrees(t, len(test.want))
		all.Mkdir("a", "b")
		all.Touch("a/file")
		test.plant(all)
		follow(all, test.silent)
		require.Equal(t, test.want, pathsOf(all, bricktest.ID("a/file")), name)
	}
}

func TestADirectoryGetsBackTheHandleThatAFailedRenameTook(t *testing.T) {
	all := bricktest.NewTrees(t, 3)
	all.Mkdir("old", "same")
	all.Touch("old/file")
	mv(all[:2], "old", "new")
	mv(all[:2], "new/file", "new/file2")
	begin(all[:2], "same")
	require.NoError(t, errors.Join(
		os.Remove(ondisk.HandlePath(all[2].Path, bricktest.ID("old"))),
		os.Remove(ondisk.HandlePath(all[2].Path, bricktest.ID("same"))),
	))
	follow(all, 0)
	require.Equal(t, all[0].Names(), all[2].Names())
	require.Equal(t, "/same", string(ondisk.PathOf(all[2].Path, bricktest.ID("same"))))
}

func TestAMoveIsRefusedOnceItsNamesHaveChanged(t *testing.T) {
	all := bricktest.NewTrees(t, 3)
	all.Touch("file", "other")
	b, c := all[0], all.Comparison(nil)
	before := b.Names()
	move := wire.NameMove{ID: bricktest.ID("file"), From: b.NameOf("file"), To: b.NameOf("other")}
	require.ErrorIs(t, MoveName(b.Path, move, noLookUp), errChanged)
	move.From, move.To = b.NameOf("other"), b.NameOf("free")
	require.ErrorIs(t, MoveName(b.Path, move, noLookUp), errChanged)
	move.From, move.To.Base = b.NameOf("file"), []byte("../outside")
	require.Error(t, MoveName(b.Path, move, noLookUp))
	require.Equal(t, before, b.Names())

	// A rename that had reached only this brick has reached another since.
	mv(all[:1], "file", "new")
	others := []state.BrickRef{c.Subvol.Slots[1].BrickRef, c.Subvol.Slots[2].BrickRef}
	move = wire.NameMove{ID: move.ID, From: b.NameOf("new"), To: b.NameOf("file"), Have: others}
	require.NoError(t, StillDue(t.Context(), move, c.Ask))
	mv(all[1:2], "file", "new")
	require.ErrorIs(t, StillDue(t.Context(), move, c.Ask), errChanged)
	move.Have, move.Lack = others[1:], others[:1]
	require.ErrorIs(t, StillDue(t.Context(), move, c.Ask), errChanged)
}

func TestAFileIsTakenForRemovedOnlyIfItCannotBeReadAndTheBrickThatLacksItIsNotBehind(t *testing.T) {
	for name, test := range map[string]struct {
		began   []int
		stale   bool
		removed bool
	}{
		"cut short beside a brick that is behind": {[]int{0, 1}, true, true},
		"the other fragments agree":               {[]int{0, 1}, false, false},
		"the brick missed the create":             {[]int{1, 2}, true, false},
		"no brick is known to be behind":          {[]int{0, 1, 2}, true, false},
	} {
		all := bricktest.NewTrees(t, 3)
		all[1:].Touch("file")
		for _, place := range test.began {
			begin(all[place:place+1], ".")
		}
		for _, b := range all[1:] {
			require.NoError(t, os.WriteFile(filepath.Join(b.Path, "file"), []byte("bytes"), 0o600))
			b.Mark(filepath.Join(b.Path, "file"), ondisk.ECVersion, 3)
		}
		if test.stale {
			all[1].Mark(filepath.Join(all[1].Path, "file"), ondisk.ECVersion, 7)
		}
		follow(all, 0)
		if id := bricktest.ID("file"); test.removed {
			require.Equal(t, []string{"", "", ""}, pathsOf(all, id), name)
			require.FileExists(t, filepath.Join(all[1].Path, ondisk.SetAsideDir, id.String()+".removed"))
			require.NoFileExists(t, ondisk.HandlePath(all[1].Path, id))
		} else {
			require.Equal(t, []string{"", "file", "file"}, pathsOf(all, id), name)
		}
	}
}

func TestOnlyABlankCopyOfANameThatAWitnessLacksIsTakenBack(t *testing.T) {
	all := bricktest.NewTrees(t, 3)
	all[1:].Mkdir("copied", "filled")
	all[1:].Touch("blank", "written", "filled/file")
	for _, b := range all[1:] {
		b.Mark(filepath.Join(b.Path, "written"), ondisk.ECVersion, 3)
	}
	begin(all[:2], ".")
	r := Renames{Comparison: all.Comparison(nil), Move: func(_ context.Context, m wire.NameMove) error {
		return MoveName(all[m.Brick.ID[0]].Path, m, noLookUp)
	}}
	_, err := r.Follow(t.Context(), []wire.Entry{{ID: bricktest.ID("."), IsDir: true}})
	require.ErrorIs(t, err, unix.ENOTEMPTY)
	require.ElementsMatch(t, []string{".", "written", "filled", "filled/file"}, slices.Collect(maps.Keys(all[1].Names())))
	require.Len(t, all[2].Names(), 6)
}
