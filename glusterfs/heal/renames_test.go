package heal

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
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

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func noLookUp(wire.Name) error { return nil }

// names maps each path of a brick to its id.
func (b brick) names() map[string]uuid.UUID {
	names := map[string]uuid.UUID{}
	require.NoError(b.t, filepath.WalkDir(b.path, func(path string, e fs.DirEntry, err error) error {
		if e.Name() == ".glusterfs" {
			return filepath.SkipDir
		}
		name, _ := filepath.Rel(b.path, path)
		names[name], _ = GFIDIn(filepath.Dir(path), e.Name())
		return err
	}))
	return names
}

func (b brick) nameOf(path string) wire.Name {
	return wire.Name{Directory: b.names()[filepath.Dir(path)], Base: []byte(filepath.Base(path))}
}

// begin marks directories as a client does that has not reached every brick.
func begin(all trees, dirs ...string) {
	for _, b := range all {
		for _, dir := range dirs {
			dirty, id := make([]byte, 16), b.names()[dir]
			_, _ = unix.Getxattr(filepath.Join(b.path, dir), disperseDirty, dirty) // It starts at zero.
			dirty[7]++
			require.NoError(b.t, unix.Setxattr(filepath.Join(b.path, dir), disperseDirty, dirty, 0))
			require.NoError(b.t, (&IndexWriter{Brick: b.path}).Add(id))
		}
	}
}

// mv renames as a brick does, whatever has been renamed before.
func mv(all trees, from, to string) {
	begin(all, filepath.Dir(from), filepath.Dir(to))
	for _, b := range all {
		id := b.names()[from]
		old := dirEntry{brick: b.path, Name: b.nameOf(from)}
		next := dirEntry{dir: filepath.Join(b.path, filepath.Dir(to)), Name: b.nameOf(to)}
		require.NoError(b.t, errors.Join(os.Rename(filepath.Join(b.path, from), next.path()), old.noteMove(id, next, false)))
	}
}

// follow calls Follow for all backlogs, with so many more bricks that do not answer.
func follow(all trees, silent int) (moved int) {
	r := Renames{Comparison: all.comparison(nil), Silent: silent}
	r.Subvol.Redundancy = (len(all)+silent)/3 - silent
	r.Move = func(ctx context.Context, m wire.NameMove) error {
		if err := StillDue(ctx, m, r.Ask); err != nil {
			return err
		}
		return MoveName(all[m.Brick.ID[0]].path, m, noLookUp)
	}
	var entries []wire.Entry
	for _, b := range all {
		marked, _, err := MarkedEntries(b.t.Context(), b.path)
		require.NoError(b.t, err)
		entries = append(entries, marked...)
	}
	moved, err := r.Follow(all[0].t.Context(), entries)
	require.NoError(all[0].t, err)
	return moved
}

// pathsOf lists those of one file on each brick.
func pathsOf(all trees, id uuid.UUID) []string {
	return Column(all, func(b brick) string {
		names := b.names()
		maps.DeleteFunc(names, func(_ string, found uuid.UUID) bool { return found != id })
		return strings.Join(slices.Sorted(maps.Keys(names)), " ")
	})
}

// Bricks that are stopped have no locks of GlusterFS's, and each one's peer looks as it starts.
func TestALookBesideAnotherPeersMoveFindsTheFileUnderOneName(t *testing.T) {
	all := newTrees(t, 1)
	all.touch("old")
	id, from, to := idOfPath("old"), all[0].nameOf("old"), all[0].nameOf("new")
	// The names between leave time for a move.
	q := wire.NameQuery{IDs: slices.Concat([]wire.Name{from}, slices.Repeat([]wire.Name{all[0].nameOf("other")}, 50), []wire.Name{to})}
	moved := make(chan error, 1)
	go func() {
		var err error
		for range 200 {
			err = errors.Join(err, MoveName(all[0].path, wire.NameMove{ID: id, From: from, To: to}, noLookUp))
			from, to = to, from
		}
		moved <- err
	}()
	for len(moved) == 0 {
		a, err := ReadNames(t.Context(), all[0].path, q)
		assert.NoError(t, err)
		if !assert.Equal(t, 1, votes(a.IDs, id)) {
			break
		}
	}
	require.NoError(t, <-moved)
}

func TestALinkThatIsRemovedDuringALookStaysRemoved(t *testing.T) {
	all := newTrees(t, 3)
	all.touch("first")
	for _, b := range all {
		old, next := dirEntry{Name: b.nameOf("first")}, dirEntry{dir: b.path, Name: b.nameOf("second")}
		require.NoError(t, errors.Join(os.Link(b.path+"/first", next.path()), old.noteMove(idOfPath("first"), next, true)))
	}
	remove := func(from trees, name string) {
		begin(from, ".")
		for _, b := range from {
			assert.NoError(t, os.Remove(filepath.Join(b.path, name)))
		}
	}
	remove(all[1:], "first")
	var once sync.Once
	r := Renames{Comparison: all.comparison(func(_ int, q wire.NameQuery) error {
		if len(q.IDs) > 0 {
			once.Do(func() { remove(all[:2], "second") })
		}
		return nil
	})}
	s, err := r.readTable(t.Context(), []wire.Entry{{ID: idOfPath("."), IsDir: true}})
	require.NoError(t, err)
	require.Equal(t, []string{"first", "", "second"}, pathsOf(all, idOfPath("first")))
	for _, m := range s.moves() {
		require.Zero(t, m.To)
	}
}

func TestABrickTakesAnySeriesOfRenamesThatItMissed(t *testing.T) {
	for seed := range uint64(20) {
		all, random := newTrees(t, 3), rand.New(rand.NewPCG(seed, 0))
		dirs := map[uuid.UUID]bool{idOfPath("."): true}
		for _, dir := range []string{"0", "1", "0/0", "0/0/0"} {
			all.mkdir(dir)
			dirs[idOfPath(dir)] = true
		}
		all.touch("2", "0/1", "1/0", "0/0/1")
		all[:2].mkdir("new", "new/0")
		dirs[idOfPath("new")], dirs[idOfPath("new/0")] = true, true
		held := slices.Collect(maps.Values(all[2].names()))
		for range 30 {
			names := all[0].names()
			paths := slices.Sorted(maps.Keys(names))
			from, into := paths[1+random.IntN(len(paths)-1)], paths[random.IntN(len(paths))]
			if to := filepath.Join(into, fmt.Sprint(random.IntN(3))); dirs[names[into]] && names[to] == uuid.Nil && !strings.HasPrefix(to, from+"/") {
				mv(all[:2], from, to)
			}
		}
		want := all[0].names()
		follow(all, 0)
		require.Equal(t, want, all[0].names())
		for _, id := range held {
			paths := pathsOf(all, id)
			require.Equal(t, paths[0], paths[2], "seed %d", seed)
			require.Equal(t, PathOf(all[0].path, id) == nil, PathOf(all[2].path, id) == nil)
			if dirs[id] {
				require.Equal(t, PathOf(all[0].path, id), PathOf(all[2].path, id))
			}
		}
		require.Zero(t, follow(all, 0))
	}
}

func TestEachBrickThatHoldsAFileGetsTheNamesThatLast(t *testing.T) {
	link := func(some trees, to string) {
		begin(some, filepath.Dir(to))
		for _, b := range some {
			require.NoError(t, os.Link(filepath.Join(b.path, "a/file"), filepath.Join(b.path, to)))
		}
	}
	rm := func(some trees, path string) {
		begin(some, filepath.Dir(path))
		for _, b := range some {
			require.NoError(t, os.Remove(filepath.Join(b.path, path)))
		}
	}
	for name, test := range map[string]struct {
		silent int
		plant  func(trees)
		want   []string
	}{
		"a missed link": {0, func(all trees) { link(all[:2], "b/link") },
			slices.Repeat([]string{"a/file b/link"}, 3)},
		"a missed removal": {0, func(all trees) { rm(all[:2], "a/file") },
			[]string{"", "", "a/file"}},
		"a rename that reached one": {0, func(all trees) { mv(all[:1], "a/file", "b/new") },
			slices.Repeat([]string{"a/file"}, 3)},
		"a rename that reached one, after one that missed another": {0, func(all trees) {
			mv(all[:2], "a/file", "b/x")
			begin(all[1:2], "b", "b")
			mv(all[:1], "b/x", "b/y")
		}, slices.Repeat([]string{"b/x"}, 3)},
		"a rename that replaced a file on one of two": {0, func(all trees) {
			all.touch("b/target")
			rm(all[2:], "a/file")
			begin(all[:2], "a")
			mv(all[1:2], "a/file", "b/target")
			begin(all[:1], "a", "b")
		}, []string{"b/target", "b/target", ""}},
		"links that were removed on different bricks": {0, func(all trees) {
			link(all, "a/link")
			rm(all[:2], "a/file")
			rm(all[1:], "a/link")
		}, []string{"a/link", "", "a/file"}},
		"a name that hangs on a silent brick": {1, func(all trees) { mv(all[:1], "a/file", "b/new") },
			[]string{"b/new", "a/file"}},
		"a rename that half of the bricks took": {0, func(all trees) { mv(all[:3], "a/file", "b/new") },
			slices.Repeat([]string{"b/new"}, 6)},
		"the only name that a silent brick could carry": {1, func(all trees) { mv(all[:3], "a/file", "b/new") },
			slices.Repeat([]string{"b/new"}, 5)},
	} {
		all := newTrees(t, len(test.want))
		all.mkdir("a", "b")
		all.touch("a/file")
		test.plant(all)
		follow(all, test.silent)
		require.Equal(t, test.want, pathsOf(all, idOfPath("a/file")), name)
	}
}

func TestADirectoryGetsBackTheHandleThatAFailedRenameTook(t *testing.T) {
	all := newTrees(t, 3)
	all.mkdir("old", "same")
	all.touch("old/file")
	mv(all[:2], "old", "new")
	mv(all[:2], "new/file", "new/file2")
	begin(all[:2], "same")
	require.NoError(t, errors.Join(os.Remove(handleOf(all[2].path, idOfPath("old"))), os.Remove(handleOf(all[2].path, idOfPath("same")))))
	follow(all, 0)
	require.Equal(t, all[0].names(), all[2].names())
	require.Equal(t, "/same", string(PathOf(all[2].path, idOfPath("same"))))
}

func TestAMoveIsRefusedOnceItsNamesHaveChanged(t *testing.T) {
	all := newTrees(t, 3)
	all.touch("file", "other")
	b, c := all[0], all.comparison(nil)
	before := b.names()
	move := wire.NameMove{ID: idOfPath("file"), From: b.nameOf("file"), To: b.nameOf("other")}
	require.ErrorIs(t, MoveName(b.path, move, noLookUp), errChanged)
	move.From, move.To = b.nameOf("other"), b.nameOf("free")
	require.ErrorIs(t, MoveName(b.path, move, noLookUp), errChanged)
	move.From, move.To.Base = b.nameOf("file"), []byte("../outside")
	require.Error(t, MoveName(b.path, move, noLookUp))
	require.Equal(t, before, b.names())

	// A rename that had reached only this brick has reached another since.
	mv(all[:1], "file", "new")
	others := []state.BrickRef{c.Subvol.Slots[1].BrickRef, c.Subvol.Slots[2].BrickRef}
	move = wire.NameMove{ID: move.ID, From: b.nameOf("new"), To: b.nameOf("file"), Have: others}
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
		all := newTrees(t, 3)
		all[1:].touch("file")
		for _, place := range test.began {
			begin(all[place:place+1], ".")
		}
		for _, b := range all[1:] {
			require.NoError(t, os.WriteFile(filepath.Join(b.path, "file"), []byte("bytes"), 0o600))
			b.mark(filepath.Join(b.path, "file"), disperseVersion, 3)
		}
		if test.stale {
			all[1].mark(filepath.Join(all[1].path, "file"), disperseVersion, 7)
		}
		follow(all, 0)
		if id := idOfPath("file"); test.removed {
			require.Equal(t, []string{"", "", ""}, pathsOf(all, id), name)
			require.FileExists(t, filepath.Join(all[1].path, AsideDir, id.String()+".removed"))
			require.NoFileExists(t, handleOf(all[1].path, id))
		} else {
			require.Equal(t, []string{"", "file", "file"}, pathsOf(all, id), name)
		}
	}
}

func TestOnlyABlankCopyOfANameThatAWitnessLacksIsTakenBack(t *testing.T) {
	all := newTrees(t, 3)
	all[1:].mkdir("copied", "filled")
	all[1:].touch("blank", "written", "filled/file")
	for _, b := range all[1:] {
		b.mark(filepath.Join(b.path, "written"), disperseVersion, 3)
	}
	begin(all[:2], ".")
	r := Renames{Comparison: all.comparison(nil), Move: func(_ context.Context, m wire.NameMove) error {
		return MoveName(all[m.Brick.ID[0]].path, m, noLookUp)
	}}
	_, err := r.Follow(t.Context(), []wire.Entry{{ID: idOfPath("."), IsDir: true}})
	require.ErrorIs(t, err, unix.ENOTEMPTY)
	require.ElementsMatch(t, []string{".", "written", "filled", "filled/file"}, slices.Collect(maps.Keys(all[1].names())))
	require.Len(t, all[2].names(), 6)
}
