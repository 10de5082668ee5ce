package space

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/bricktest"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/internal/test/testns"
)

func TestMain(m *testing.M) { testns.Main(m) }

func TestADamagedFileIsLoggedAndKeepsNeitherTheGapNorAnotherFileFromItsHandle(t *testing.T) {
	trees := bricktest.NewTrees(t, 1)
	trees.Touch("damaged", "failed")
	brick := trees[0].Path
	for _, path := range []string{"damaged", "failed"} {
		require.NoError(t, os.Remove(ondisk.HandlePath(brick, bricktest.ID(path))))
	}
	require.NoError(t, unix.Lsetxattr(filepath.Join(brick, "damaged"), ondisk.GFIDAttribute, []byte("too long for the id of a file"), 0))
	log, logged := test.NewNullLogger()

	require.ErrorIs(t, restoreHandles(t.Context(), brick, func() bool { return false }, log), ondisk.ErrUnwanted)
	require.NoError(t, restoreHandles(t.Context(), brick, bricktest.Always, log))
	require.FileExists(t, ondisk.HandlePath(brick, bricktest.ID("failed")))
	require.Len(t, logged.Entries, 1)
	require.ErrorContains(t, logged.LastEntry().Data["error"].(error), "damaged")
}
