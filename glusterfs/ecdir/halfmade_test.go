package ecdir

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/glusterfs/bricktest"
)

func TestOnlyEmptyNamesWithNoIDFromBeforeTheBricksStartAreRemoved(t *testing.T) {
	all := bricktest.NewTrees(t, 1)
	all.Touch("whole")
	in := func(name string) string { return filepath.Join(all[0].Path, name) }
	require.NoError(t, os.WriteFile(in("file"), nil, 0o600))
	require.NoError(t, os.Mkdir(in("dir"), 0o700))
	require.NoError(t, os.Mkdir(in("lost+found"), 0o700))
	require.NoError(t, os.WriteFile(in("copied"), []byte("by hand"), 0o600))
	ids := []uuid.UUID{bricktest.ID("."), bricktest.ID("whole")}

	removed, err := RemoveHalfMade(t.Context(), all[0].Path, ids, time.Now().Add(-time.Minute))
	require.NoError(t, err)
	require.Zero(t, removed, "they may be creates under way")

	removed, err = RemoveHalfMade(t.Context(), all[0].Path, ids, time.Now().Add(time.Minute))
	require.NoError(t, err)
	require.Equal(t, 2, removed)
	left, err := filepath.Glob(in("*"))
	require.NoError(t, err)
	require.Equal(t, []string{in(".glusterfs"), in("copied"), in("lost+found"), in("whole")}, left)
}
