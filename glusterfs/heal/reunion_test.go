package heal

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func inRoot(bases ...string) []wire.Name {
	return Column(bases, func(base string) wire.Name { return wire.Name{Directory: idOfPath("."), Base: []byte(base)} })
}

// parseViews reads subvolumes parted by "|". Each brick lists its names for the directory,
// the handle's first. A capital is a name that leads elsewhere, "!" a parent that is
// healing, "+" a hidden copy with contents, "?" no handle, and "-" nothing.
func parseViews(text string) views {
	s := views{dir: uuid.UUID{1}, names: inRoot("a", "b", "c")}
	for subvol := range strings.SplitSeq(text, "|") {
		s.bricks = append(s.bricks, Column(strings.Fields(subvol), func(has string) wire.Sighting {
			b := wire.Sighting{Healing: strings.Contains(has, "!"), Hides: strings.Contains(has, "+")}
			for i, name := range s.names {
				var lead uuid.UUID
				if base := string(name.Base); strings.Contains(has, base) {
					lead = s.dir
				} else if strings.Contains(has, strings.ToUpper(base)) {
					lead = uuid.UUID{2}
				}
				if b.Leads = append(b.Leads, &lead); has[0] == name.Base[0] {
					b.Handle = &s.names[i]
				}
			}
			if strings.Contains(has, "/") {
				b.Leads[1] = nil // It lacks the parent of b.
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
		kept, err := parseViews(c.bricks).choose(func(n int) int { return n/2 + 1 })
		got := "nothing"
		switch {
		case errors.Is(err, ErrUnsettled):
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
func makeAgain(b brick, path, as string, parent uuid.UUID) {
	require.NoError(b.t, os.Mkdir(filepath.Join(b.path, as), 0o700))
	b.identified(filepath.Join(b.path, as), idOfPath(path))
	require.NoError(b.t, PointHandle(b.path, idOfPath(path), wire.Name{Directory: parent, Base: []byte(filepath.Base(as))}))
}

func TestAHiddenCopyGivesUpAllThatItHolds(t *testing.T) {
	all := newTrees(t, 1)
	b := all[0]
	at := func(path string) string { return filepath.Join(b.path, path) }
	all.mkdir("old", "old/twice", "old/once")
	all.touch("old/file", "old/linked", "old/remade", "old/twice/file", "old/once/file")
	require.NoError(t, errors.Join(unix.Setxattr(at("old"), "user.tag", []byte("kept"), 0), os.Chown(at("old/twice"), 12, 34), os.Chmod(at("old/twice"), 0o751)))
	makeAgain(b, "old", "new", idOfPath("."))
	makeAgain(b, "old/twice", "new/twice", idOfPath("old"))
	all.touch("new/remade", "new/twice/later")
	require.NoError(t, errors.Join(os.Link(at("old/linked"), at("new/linked")), os.Chmod(at("new/twice"), 0)))

	q := wire.SightQuery{Directory: idOfPath("old"), Names: inRoot("old", "new")}
	s, err := ParkingOf(b.path, uuid.New()).Sight(q)
	require.NoError(t, err)
	assert.True(t, s.Hides)
	assert.Len(t, s.Hidden, 2)
	for range 2 {
		require.NoError(t, Unhide(b.path, wire.Unhiding{SightQuery: q, Access: s.Hidden}))
	}

	require.NoError(t, os.Remove(at("old")), "it is empty")
	for path, was := range map[string]string{
		"file": "old/file", "linked": "old/linked", "remade": "new/remade", "remade." + idOfPath("old/remade").String(): "old/remade",
		"twice/file": "old/twice/file", "twice/later": "new/twice/later", "once/file": "old/once/file",
	} {
		assert.True(t, HasGFID(unix.Lgetxattr, at("new/"+path), idOfPath(was)), path)
	}
	tag, _ := Attribute(at("new"), "user.tag")
	assert.Equal(t, "kept", string(tag))
	access, _ := accessOf(at("new/twice"))
	assert.Equal(t, wire.Access{UID: 12, GID: 34, Mode: 0o751}, access)
}

func TestOnlyDirectoriesWithSeveralNamesAreSuspects(t *testing.T) {
	all := newTrees(t, 2)
	all.mkdir("alike", "alike/below", "old", "made")
	all.touch("file")
	all[:1].rename("file", "other")
	all[:1].renameDirectory("old", "new")
	all[:1].renameDirectory("made", "again")
	makeAgain(all[1], "made", "again", idOfPath("."))
	ask := Column(all, func(b brick) func(context.Context, wire.NameQuery) (wire.NameAnswer, error) {
		return func(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error) {
			return ReadNames(ctx, b.path, q)
		}
	})

	var names []wire.Name
	require.NoError(t, EachDirectory(all[1].path, func(batch []wire.Name) error {
		names = append(names, batch...)
		return nil
	}))
	assert.Len(t, names, 5)
	found, err := Suspects(t.Context(), append(names, inRoot("file", "other")...), ask...)

	require.NoError(t, err)
	assert.Len(t, found, 2)
	assert.ElementsMatch(t, inRoot("old", "new"), found[idOfPath("old")])
	assert.ElementsMatch(t, inRoot("made", "again"), found[idOfPath("made")])
}
