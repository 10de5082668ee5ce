package dht

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// tree returns a root, its directories in the order of a walk, and a visitor
// that lists what it is given and fails on the one named bad.
func tree(t *testing.T) (root *os.File, dirs []string, visitor func(seen *[]string, bad string) func(*os.File) error) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	dirs = []string{"", "/a", "/a/b", "/a/b/c", "/a/z", "/a-b", "/b", "/\xff"}
	for _, dir := range dirs {
		require.NoError(t, os.MkdirAll(top+dir, 0o700))
	}
	require.NoError(t, os.Symlink("/", top+"/link"))
	root, err = os.Open(top)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, root.Close()) })
	return root, dirs, func(seen *[]string, bad string) func(*os.File) error {
		return func(dir *os.File) error {
			path, err := os.Readlink(dir.Name())
			*seen = append(*seen, strings.TrimPrefix(path, top))
			if path == top+bad {
				return unix.EIO
			}
			return err
		}
	}
}

func walk(root *os.File, after string, visit func(*os.File) error, progress func(string) error) error {
	return (&walker{list: subdirectories, visit: visit, progress: progress}).walk(root, after)
}

func TestAWalkThatIsCutShortAnywhereResumesWithTheRest(t *testing.T) {
	root, dirs, visitor := tree(t)
	cut := errors.New("cut")
	for n := 2; n <= len(dirs); n++ {
		var seen []string
		var done string
		require.ErrorIs(t, walk(root, "", visitor(&seen, "/none"), func(upTo string) error {
			done = upTo
			if len(seen) == n {
				return cut
			}
			return nil
		}), cut)
		require.NoError(t, walk(root, done, visitor(&seen, "/none"), func(string) error { return nil }))
		require.Equal(t, dirs, seen)
	}
}

func TestADirectoryThatFailsHoldsBackOnlyTheCheckpoint(t *testing.T) {
	root, dirs, visitor := tree(t)
	var seen []string
	var done string
	err := walk(root, "", visitor(&seen, "/a/z"), func(upTo string) error { done = upTo; return nil })
	require.ErrorContains(t, err, `"/a/z"`)
	require.Equal(t, dirs, seen)
	require.Equal(t, "/a/b/c", done)
}

func TestADirectoryThatIsSaidNotToExistFailsTheWalkWhileItsParentListsIt(t *testing.T) {
	root, _, _ := tree(t)
	var done string
	w := walker{visit: func(*os.File) error { return nil }, progress: func(upTo string) error { done = upTo; return nil }}
	w.list = func(dir *os.File) ([]string, error) {
		names, err := subdirectories(dir)
		if slices.Contains(names, "z") {
			names = append(names, "unreadable")
		}
		return names, err
	}
	require.ErrorContains(t, w.walk(root, ""), `"/a/unreadable"`)
	require.Equal(t, "/a/b/c", done)
}

func TestAListingThatEndsEarlyCostsNoDirectory(t *testing.T) {
	root, dirs, visitor := tree(t)
	for short := range 2 * len(dirs) {
		var seen []string
		listings := 0
		w := walker{visit: visitor(&seen, "/none"), progress: func(string) error { return nil }}
		w.list = func(dir *os.File) ([]string, error) {
			if listings++; listings == short+1 {
				return nil, nil
			}
			return subdirectories(dir)
		}
		require.NoError(t, w.walk(root, ""))
		require.Equal(t, dirs, seen)
	}
}

func TestDirectoriesThatAreRemovedOrReplacedMeanwhileAreOverlooked(t *testing.T) {
	root, _, visitor := tree(t)
	var seen []string
	require.NoError(t, walk(root, "", visitor(&seen, "/none"), func(upTo string) error {
		if upTo != "/a/b" {
			return nil
		}
		in := func(name string) string { return filepath.Join(root.Name(), name) }
		return errors.Join(os.RemoveAll(in("a")), os.Remove(in("a-b")), os.Symlink("/", in("a-b")), os.Remove(in("b")))
	}))
	require.Equal(t, []string{"", "/a", "/a/b", "/\xff"}, seen)
}

func TestADirectoryThatIsRemovedAndMadeAnewMeanwhileIsVisited(t *testing.T) {
	root, dirs, visitor := tree(t)
	var seen []string
	visit, again := visitor(&seen, "/none"), true
	require.NoError(t, walk(root, "", func(dir *os.File) error {
		if again && len(seen) == 2 {
			again = false
			return unix.ESTALE
		}
		return visit(dir)
	}, func(string) error { return nil }))
	require.Equal(t, dirs, seen)
}

func TestOnlySubvolumesThatAreUpCount(t *testing.T) {
	assert.Equal(t, 1, subvolumesUp("subvol_cnt = 2\nsubvolume_status[0] = 1\nsubvolume_status[1] = 0\nsearch_unhashed = 1\n"))
}
