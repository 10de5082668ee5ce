package inotify

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestOneReadGivesEachEventWithItsWatchAndName(t *testing.T) {
	const long = "a name that needs more padding than the first"
	dir := t.TempDir()
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	require.NoError(t, err)
	defer unix.Close(fd)
	watch, err := unix.InotifyAddWatch(fd, dir, unix.IN_CREATE|unix.IN_MOVED_TO)
	require.NoError(t, err)

	require.NoError(t, os.WriteFile(filepath.Join(dir, "a"), nil, 0o600))
	require.NoError(t, os.Rename(filepath.Join(dir, "a"), filepath.Join(dir, long)))
	_, err = unix.InotifyRmWatch(fd, uint32(watch))
	require.NoError(t, err)

	read := make([]byte, 4096)
	n, err := unix.Read(fd, read)
	require.NoError(t, err)
	require.Equal(t, []Event{{watch, unix.IN_CREATE, "a"}, {watch, unix.IN_MOVED_TO, long}, {watch, unix.IN_IGNORED, ""}},
		slices.Collect(Events(read[:n])))
}
