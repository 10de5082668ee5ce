package anoninode

import (
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
)

// parkFirst makes a file with the names, and parks the first as a heal does.
func parkFirst(t *testing.T, p Dir, names ...string) (parked string) {
	t.Helper()
	gfid := uuid.New()
	handle := ondisk.HandlePath(p.Brick(), gfid)
	require.NoError(t, os.MkdirAll(filepath.Dir(handle), 0o700))
	require.NoError(t, os.WriteFile(handle, nil, 0o600))
	for _, name := range names {
		require.NoError(t, os.Link(handle, filepath.Join(p.Brick(), name)))
	}
	require.NoError(t, os.MkdirAll(string(p), 0o700))
	parked = filepath.Join(string(p), gfid.String())
	require.NoError(t, os.Rename(filepath.Join(p.Brick(), names[0]), parked))
	return parked
}

func TestOnlyParkedFilesThatHaveAnotherNameAreReleased(t *testing.T) {
	brick, volume := t.TempDir(), uuid.New()
	p := DirOf(brick, volume)
	require.Zero(t, ReadLeftovers(brick, volume))
	last, spare := parkFirst(t, p, "last"), parkFirst(t, p, "spare", "kept")
	dir := filepath.Join(string(p), uuid.NewString())
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "below"), 0o700))

	require.NoError(t, p.releaseAll())
	require.NoFileExists(t, spare)
	require.FileExists(t, filepath.Join(brick, "kept"))
	require.FileExists(t, last)
	require.DirExists(t, dir)
	require.Equal(t, Leftovers{Parked: true}, ReadLeftovers(brick, volume))

	require.NoError(t, os.RemoveAll(string(p)))
	require.NoError(t, os.MkdirAll(filepath.Join(brick, ".glusterfs", "landfill", "removed"), 0o700))
	require.Equal(t, Leftovers{Landfill: true}, ReadLeftovers(brick, volume))
}

func TestAClientsPipeOrLinkUnderTheDirectorysNameIsNeitherOpenedNorFollowed(t *testing.T) {
	outside := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(outside, "file"), nil, 0o600))
	for _, plant := range []func(string) error{
		func(path string) error { return syscall.Mkfifo(path, 0o600) },
		func(path string) error { return os.Symlink(outside, path) },
	} {
		brick, volume := t.TempDir(), uuid.New()
		p := DirOf(brick, volume)
		require.NoError(t, plant(string(p)))
		require.Zero(t, ReadLeftovers(brick, volume))
		require.ErrorIs(t, p.make(), syscall.ENOTDIR)
	}
}

func TestAWatchReleasesFilesInADirectoryThatIsMadeLater(t *testing.T) {
	var tasks sync.WaitGroup
	p := DirOf(t.TempDir(), uuid.New())
	t.Cleanup(tasks.Wait)
	w, err := NewWatch(t.Context(), &tasks, func(err error) { t.Log(err) })
	require.NoError(t, err)
	require.NoError(t, w.Add(p))

	for _, name := range []string{"first", "second", "third"} {
		parked := parkFirst(t, p, name, name+"-kept")
		require.Eventually(t, func() bool {
			_, err := os.Lstat(parked)
			return os.IsNotExist(err)
		}, time.Minute, time.Millisecond, name)
	}
}
