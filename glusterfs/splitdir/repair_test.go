package splitdir

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/anoninode"
	"github.com/bricklayer-storage/bricklayer/glusterfs/bricktest"
	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func inRoot(bases ...string) []wire.Name {
	return compare.Column(bases, func(base string) wire.Name { return wire.Name{Directory: bricktest.ID("."), Base: []byte(base)} })
}

// parseViews reads subvolumes parted by "|". Each brick lists its names for the directory,
// the handle's first. A capital is a name that leads elsewhere, "!" a parent that is
// healing, "+" a hidden copy with contents, "?" no handle, and "-" nothing.
func parseViews(text string) views {
	s := views{dir: uuid.UUID{1}, names: inRoot("a", "b", "c")}
	for subvol := range strings.SplitSeq(text, "|") {
		s.bricks = append(s.bricks, compare.Column(strings.Fields(subvol), func(has string) wire.DirectoryView {
			b := wire.DirectoryView{Healing: strings.Contains(has, "!"), Hides: strings.Contains(has, "+")}
			for i, name := range s.names {
				var lead uuid.UUID
				if base := string(name.Base); strings.Contains(has, base) {
					lead = s.dir
				} else if strings.Contains(has, strings.ToUpper(base)) {
					lead = uuid.UUID{2}
				}
				b.GFIDs = append(b.GFIDs, &lead)
				if has[0] == name.Base[0] {
					b.Handle = &s.names[i]
				}
			}
			if strings.Contains(has, "/") {
				b.GFIDs[1] = nil // It lacks the parent of b.
			}
			return b
		}))
	}
	return s
}

func TestTheNameThatADirectoryKeeps(t *testing.T) {
	for _, c := range []struct{ what, bricks, want string }{
		{"all agree", "b b b | b b b", "nothing"},
		{"it was removed", "- - - | - - -", "nothing"},
		{"a subvolume has yet to get it", "b b b | - - -", "nothing"},
		{"the rename reached one subvolume", "b b b | a a a", "b"},
		{"a mount knew of no added subvolume", "b b b | a a a | a a a", "b"},
		{"nor has that the new parent yet", "b b b | a/ a/ a/", "wait"},
		{"it reached most", "b b b | a a a | b b b", "b"},
		{"a lookup made the new name", "b b b | ba+ ba+ ba+", "b"},
		{"a client renamed it again", "ca+ ca+ ca+ | ca+ ca+ ca+", "c"},
		{"the rename replaced a directory", "a a a | bA bA bA", "b"},
		{"both names are taken", "aB aB aB | bA bA bA", "error"},
		{"the subvolumes differ while one heals", "b b b | a! a! b", "b"},
		{"one brick missed the rename", "b! b! a | b b b", "wait"},
		{"no brick is blamed for that", "b b a | b b b", "b"},
		{"one of two replicas missed it", "b a | b a", "nothing"},
		{"a brick has kept a stale copy", "b b ba+ | b b b", "nothing"},
		{"the last step was cut short", "b b b | b ba ba", "b"},
		{"a brick has yet to get it", "b b b | a a -", "wait"},
		{"a handle is missing", "b b b | b b ?b", "b"},
	} {
		kept, err := parseViews(c.bricks).choose()
		got := "nothing"
		switch {
		case errors.Is(err, ErrBusy):
			got = "wait"
		case err != nil:
			got = "error"
		case kept != nil:
			got = string(kept.Base)
		}
		assert.Equal(t, c.want, got, c.what)
	}
}

// makeAgain does to a directory what a lookup of a name that the brick lacks does.
func makeAgain(b bricktest.Brick, path, as string, parent uuid.UUID) {
	require.NoError(b.T, os.Mkdir(filepath.Join(b.Path, as), 0o700))
	b.Identified(filepath.Join(b.Path, as), bricktest.ID(path))
	require.NoError(b.T, ondisk.PointHandle(b.Path, bricktest.ID(path), wire.Name{Directory: parent, Base: []byte(filepath.Base(as))}))
}

func TestAHiddenCopyGivesUpAllThatItHolds(t *testing.T) {
	all := bricktest.NewTrees(t, 1)
	b := all[0]
	at := func(path string) string { return filepath.Join(b.Path, path) }
	all.Mkdir("old", "old/twice", "old/once")
	all.Touch("old/file", "old/linked", "old/remade", "old/twice/file", "old/once/file")
	require.NoError(t, errors.Join(
		unix.Setxattr(at("old"), "user.tag", []byte("kept"), 0),
		os.Chown(at("old/twice"), 12, 34), os.Chmod(at("old/twice"), 0o751),
	))
	makeAgain(b, "old", "new", bricktest.ID("."))
	makeAgain(b, "old/twice", "new/twice", bricktest.ID("old"))
	all.Touch("new/remade", "new/twice/later")
	require.NoError(t, errors.Join(os.Link(at("old/linked"), at("new/linked")), os.Chmod(at("new/twice"), 0)))

	q := wire.DirectoryQuery{Directory: bricktest.ID("old"), Names: inRoot("old", "new")}
	s, err := View(anoninode.DirOf(b.Path, uuid.New()), q)
	require.NoError(t, err)
	assert.True(t, s.Hides)
	assert.Len(t, s.Hidden, 2)
	for range 2 {
		require.NoError(t, MergeCopies(b.Path, wire.CopyMerge{DirectoryQuery: q, Access: s.Hidden}))
	}

	require.NoError(t, os.Remove(at("old")), "it is empty")
	for path, was := range map[string]string{
		"file": "old/file", "linked": "old/linked", "remade": "new/remade", "remade." + bricktest.ID("old/remade").String(): "old/remade",
		"twice/file": "old/twice/file", "twice/later": "new/twice/later", "once/file": "old/once/file",
	} {
		assert.True(t, ondisk.HasGFID(unix.Lgetxattr, at("new/"+path), bricktest.ID(was)), path)
	}
	tag, _ := ondisk.Attribute(at("new"), "user.tag")
	assert.Equal(t, "kept", string(tag))
	access, _ := accessOf(at("new/twice"))
	assert.Equal(t, wire.Access{UID: 12, GID: 34, Mode: 0o751}, access)
}

func TestOnlyDirectoriesWithSeveralNamesAreFound(t *testing.T) {
	all := bricktest.NewTrees(t, 2)
	all.Mkdir("alike", "alike/below", "old", "made")
	all.Touch("file")
	all[:1].Rename("file", "other")
	all[:1].RenameDirectory("old", "new")
	all[:1].RenameDirectory("made", "again")
	makeAgain(all[1], "made", "again", bricktest.ID("."))
	ask := compare.Column(all, func(b bricktest.Brick) func(context.Context, wire.NameQuery) (wire.NameAnswer, error) {
		return func(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error) {
			return compare.ReadNames(ctx, b.Path, q)
		}
	})

	var names []wire.Name
	require.NoError(t, EachDirectory(all[1].Path, func(batch []wire.Name) error {
		names = append(names, batch...)
		return nil
	}))
	assert.Len(t, names, 5)
	found, err := Find(t.Context(), append(names, inRoot("file", "other")...), ask...)

	require.NoError(t, err)
	assert.Len(t, found, 2)
	assert.ElementsMatch(t, inRoot("old", "new"), found[bricktest.ID("old")])
	assert.ElementsMatch(t, inRoot("made", "again"), found[bricktest.ID("made")])
}

// distantLocker grants each directory after two round trips.
type distantLocker struct{ Locker }

func (distantLocker) TryName(context.Context, wire.Name) error { return nil }

func (distantLocker) LockDirectory(ctx context.Context, _ string, _ uuid.UUID) error {
	time.Sleep(400 * time.Microsecond)
	return ctx.Err()
}

func TestATreeThatWasMadeTwiceCanBeLocked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := parseViews("b b b | ba+ ba+ ba+")
		s.bricks[1][0].Hidden = map[uuid.UUID]wire.Access{}
		for range 1500 {
			s.bricks[1][0].Hidden[uuid.New()] = wire.Access{}
		}
		subvol := state.Subvol{Slots: make([]state.Slot, 3)}
		r := Repair{Subvols: []state.Subvol{subvol, subvol}}
		r.Connect = func(context.Context, state.Slot, int) (Locker, error) { return distantLocker{}, nil }
		require.NoError(t, r.lock(t.Context(), s, map[uuid.UUID]Locker{}))
	})
}
