package ondisk_test

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/bricktest"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/internal/test/testns"
)

func TestMain(m *testing.M) { testns.Main(m) }

func findMissingHandles(t *testing.T, brick string) []ondisk.MissingHandle {
	t.Helper()
	found, err := ondisk.FindMissingHandles(brick, bricktest.Always)
	require.NoError(t, err)
	return found
}

func TestOnlyTheEmptyOrSpecialFileOfAFailedCreateGetsItsHandleBack(t *testing.T) {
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
	pipe, pipeID := filepath.Join(brick, "pipe"), bricktest.ID("pipe")
	require.NoError(t, unix.Mkfifo(pipe, 0o600))
	require.NoError(t, unix.Lsetxattr(pipe, ondisk.GFIDAttribute, pipeID[:], 0))

	for _, file := range findMissingHandles(t, brick) {
		require.NoError(t, file.Restore(brick))
	}
	for path, want := range map[string]bool{"whole": true, "failed": true, "dir/failed\xff": true, "pipe": true, "same-id": false} {
		name, err := os.Stat(filepath.Join(brick, path))
		require.NoError(t, err)
		handle, err := os.Stat(handleOf(path))
		require.NoError(t, err)
		require.Equal(t, want, os.SameFile(name, handle), path)
	}
	require.NoFileExists(t, handleOf("being-removed"))
}

func TestAFileThatWasFoundAsItWasBeingRemovedGetsNoHandle(t *testing.T) {
	trees := bricktest.NewTrees(t, 1)
	paths := []string{"closed", "open", "made-again"}
	trees.Touch(paths...)
	brick := trees[0].Path
	handleOf := func(path string) string { return ondisk.HandlePath(brick, bricktest.ID(path)) }
	for _, path := range paths {
		require.NoError(t, os.Remove(handleOf(path)))
	}
	found := findMissingHandles(t, brick)
	require.Len(t, found, len(paths))

	require.NoError(t, os.Remove(filepath.Join(brick, "closed")))
	require.NoError(t, os.MkdirAll(ondisk.UnlinkPath(brick), 0o700))
	require.NoError(t, os.Rename(filepath.Join(brick, "open"), filepath.Join(ondisk.UnlinkPath(brick), bricktest.ID("open").String())))
	newID := bricktest.ID("another")
	require.NoError(t, unix.Lsetxattr(filepath.Join(brick, "made-again"), ondisk.GFIDAttribute, newID[:], 0))

	for _, file := range found {
		require.NoError(t, file.Restore(brick))
	}
	for _, path := range append(paths, "another") {
		require.NoFileExists(t, handleOf(path))
	}
}

func TestTheSearchForMissingHandlesStopsWithinALargeDirectory(t *testing.T) {
	const files = 3000
	trees := bricktest.NewTrees(t, 1)
	brick := trees[0].Path
	for i := range files {
		path, id := filepath.Join(brick, strconv.Itoa(i)), bricktest.ID(strconv.Itoa(i))
		require.NoError(t, os.WriteFile(path, nil, 0o600))
		require.NoError(t, unix.Lsetxattr(path, ondisk.GFIDAttribute, id[:], 0))
	}
	inPart := false
	for limit := 0; ; limit++ {
		asked := 0
		found, err := ondisk.FindMissingHandles(brick, func() bool { asked++; return asked <= limit })
		if err == nil {
			require.Len(t, found, files)
			break
		}
		require.ErrorIs(t, err, ondisk.ErrUnwanted)
		inPart = inPart || (len(found) > 0 && len(found) < files)
	}
	require.True(t, inPart)
}

func TestASearchThatWentPastAnErrorStillSaysThatItWasCutShort(t *testing.T) {
	trees := bricktest.NewTrees(t, 1)
	trees.Touch("damaged", "whole")
	brick := trees[0].Path
	require.NoError(t, os.Remove(ondisk.HandlePath(brick, bricktest.ID("damaged"))))
	require.NoError(t, unix.Lsetxattr(filepath.Join(brick, "damaged"), ondisk.GFIDAttribute, []byte("too long for the id of a file"), 0))
	for limit := 0; ; limit++ {
		asked := 0
		_, err := ondisk.FindMissingHandles(brick, func() bool { asked++; return asked <= limit })
		if asked <= limit {
			require.ErrorContains(t, err, "damaged")
			break
		}
		require.ErrorIs(t, err, ondisk.ErrUnwanted)
	}
}
