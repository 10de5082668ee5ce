package storage

import (
	"io/fs"
	"math"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAClassedErrorKeepsItsMessageAndItsCause(t *testing.T) {
	err := Errorf(ErrDeviceMissing, "open: %w", fs.ErrNotExist)
	require.EqualError(t, err, "open: file does not exist")
	require.ErrorIs(t, err, ErrDeviceMissing)
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.NotErrorIs(t, err, ErrMissing)
}

func TestUnitsRoundUpWithoutOverflow(t *testing.T) {
	require.Equal(t, []uint64{0, 1, 1, 2, 1 << 44},
		[]uint64{Units(0, MiB), Units(1, MiB), Units(MiB, MiB), Units(MiB+1, MiB), Units(math.MaxUint64, MiB)})
}

func TestAMissingProgramIsNamedWithItsPackage(t *testing.T) {
	t.Setenv("PATH", "")
	require.EqualError(t, CheckFilesystems(), "mkfs.xfs is not in PATH: install the Debian package xfsprogs")
}

func TestOnlyTheRootOfAMountCountsAsMounted(t *testing.T) {
	for dir, want := range map[string]bool{"/proc": true, "/proc/sys/kernel": false, filepath.Join(t.TempDir(), "absent"): false} {
		mounted, err := MountedAt(dir)
		require.NoError(t, err)
		require.Equal(t, want, mounted.Device != 0, dir)
	}
}
