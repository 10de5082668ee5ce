package ecdir

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/glusterfs/bricktest"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
)

// The last brick missed a rotation. A later rename is cut short between two
// directories, on each of which another brick has an old mark.
func TestAnOutdatedNameIsNotTakenFromAFileThatKBricksHaveThere(t *testing.T) {
	all := bricktest.NewTrees(t, 6)
	all.Mkdir("a", "b")
	all.Touch("a/log")
	mv(all[:5], "a/log", "a/log.1")
	all[:5].Touch("a/new")
	mv(all[:5], "a/new", "a/log")
	begin(all[:1], "a")
	begin(all[4:5], "b")
	begin(all[2:5], "a", "b")
	mv(all[:2], "a/log.1", "b/archived")
	follow(all, 0)
	require.Equal(t, []string{"a/log", "a/log", "a/log", "a/log", "a/log", ""}, pathsOf(all, bricktest.ID("a/new")))
}

func TestALinkThatASilentBrickMayShareIsNotRenamedAway(t *testing.T) {
	all := bricktest.NewTrees(t, 5)
	all.Mkdir("a", "b")
	all.Touch("file")
	for to, some := range map[string]bricktest.Trees{"a/p": all[:3], "b/q": all[1:]} {
		begin(some, filepath.Dir(to))
		for _, b := range some {
			require.NoError(t, os.Link(filepath.Join(b.Path, "file"), filepath.Join(b.Path, to)))
		}
	}
	follow(all, 1)
	require.Equal(t, "a/p b/q file", pathsOf(all, bricktest.ID("file"))[0])
}

// A power cut left the third brick with changes of the directory that the others lost. They
// went on without it, and a client's fsync falls between the looks at their fragments.
func TestABrickThatIsAheadOfAllHoldersEndsNoFile(t *testing.T) {
	for _, rotated := range []bool{false, true} {
		all := bricktest.NewTrees(t, 3)
		if rotated {
			all.Touch("old")
			mv(all, "old", "log")
			mv(all[:2], "log", "log.1")
		}
		all[:2].Touch("new")
		mv(all[:2], "new", "log")
		for place, version := range []uint64{11, 11, 15} {
			all[place].Mark(all[place].Path, ondisk.ECVersion, version)
		}
		all[0].Mark(filepath.Join(all[0].Path, "log"), ondisk.ECVersion, 7)
		all[1].Mark(filepath.Join(all[1].Path, "log"), ondisk.ECVersion, 8)
		follow(all, 0)
		if got := pathsOf(all, bricktest.ID("new")); got[0] != "log" || got[1] != "log" {
			t.Errorf("rotated %v: the file is at %q", rotated, got)
		}
	}
}
