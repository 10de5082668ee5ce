package splitdir

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/bricktest"
	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func TestTheWalkFollowsNoLinkThatReplacesADirectory(t *testing.T) {
	all := bricktest.NewTrees(t, 1)
	for i := range compare.NameBatch {
		all.Mkdir(fmt.Sprint("d", i))
	}
	outside := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(outside, "host"), 0o700))
	swapped := false
	require.NoError(t, EachDirectory(all[0].Path, func(batch []wire.Name) error {
		if !swapped {
			// The walk has listed this name, and has yet to enter it.
			base := string(batch[len(batch)-1].Base)
			path, id := filepath.Join(all[0].Path, base), bricktest.ID("link")
			require.NoError(t, os.Remove(path))
			require.NoError(t, os.Symlink(outside, path))
			require.NoError(t, unix.Lsetxattr(path, ondisk.GFIDAttribute, id[:], 0))
			swapped = true
		}
		for _, name := range batch {
			require.NotEqual(t, "host", string(name.Base))
		}
		return nil
	}))
}
