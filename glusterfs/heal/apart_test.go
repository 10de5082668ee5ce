package heal

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func TestTheWalkFollowsNoLinkThatReplacesADirectory(t *testing.T) {
	all := newTrees(t, 1)
	for i := range NameBatch {
		all.mkdir(fmt.Sprint("d", i))
	}
	outside := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(outside, "host"), 0o700))
	swapped := false
	require.NoError(t, EachDirectory(all[0].path, func(batch []wire.Name) error {
		if !swapped {
			// The walk has listed this name, and has yet to enter it.
			base := string(batch[len(batch)-1].Base)
			path, id := filepath.Join(all[0].path, base), idOfPath("link")
			require.NoError(t, os.Remove(path))
			require.NoError(t, os.Symlink(outside, path))
			require.NoError(t, unix.Lsetxattr(path, gfidAttribute, id[:], 0))
			swapped = true
		}
		for _, name := range batch {
			require.NotEqual(t, "host", string(name.Base))
		}
		return nil
	}))
}
