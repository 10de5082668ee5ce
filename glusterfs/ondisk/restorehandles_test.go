package ondisk_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/glusterfs/bricktest"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/internal/test/testns"
)

func TestMain(m *testing.M) { testns.Main(m) }

func TestOnlyTheEmptyFileOfAFailedCreateGetsItsHandleBack(t *testing.T) {
	trees := bricktest.NewTrees(t, 1)
	trees.Mkdir("dir")
	trees.Touch("whole", "failed", "dir/failed\xff", "being-removed", "same-id")
	brick := trees[0].Path
	handleOf := func(path string) string { return ondisk.HandlePath(brick, bricktest.ID(path)) }
	for _, path := range []string{"failed", "dir/failed\xff", "being-removed", "same-id"} {
		require.NoError(t, os.Remove(handleOf(path)))
	}
	require.NoError(t, os.Remove(filepath.Dir(handleOf("failed"))))
	require.NoError(t, os.WriteFile(filepath.Join(brick, "being-removed"), []byte("data"), 0o600))
	require.NoError(t, os.WriteFile(handleOf("same-id"), []byte("another file"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(brick, "no-id"), nil, 0o600))

	for _, want := range []int{2, 0} {
		made, err := ondisk.RestoreHandles(brick, func() bool { return true })
		require.NoError(t, err)
		require.Equal(t, want, made)
	}
	for path, want := range map[string]bool{"whole": true, "failed": true, "dir/failed\xff": true, "same-id": false} {
		name, err := os.Stat(filepath.Join(brick, path))
		require.NoError(t, err)
		handle, err := os.Stat(handleOf(path))
		require.NoError(t, err)
		require.Equal(t, want, os.SameFile(name, handle), path)
	}
	require.NoFileExists(t, handleOf("being-removed"))
}
