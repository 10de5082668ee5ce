package layout

import (
	"errors"
	"os"
	"path/filepath"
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
			if *seen = append(*seen, strings.TrimPrefix(path, top)); path == top+bad {
				return unix.EIO
			}
			return err
		}
	}
}

func TestAWalkThatIsCutShortAnywhereResumesWithTheRest(t *testing.T) {
	root, dirs, visitor := tree(t)
	cut := errors.New("cut")
	for n := 2; n <= len(dirs); n++ {
		var seen []string
		var done string
		require.ErrorIs(t, walk(root, "", visitor(&seen, "/none"), func(upTo string) error {
			if done = upTo; len(seen) == n {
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

func TestOnlySubvolumesThatAreUpCount(t *testing.T) {
	assert.Equal(t, 1, subvolumesUp("subvol_cnt = 2\nsubvolume_status[0] = 1\nsubvolume_status[1] = 0\nsearch_unhashed = 1\n"))
}
