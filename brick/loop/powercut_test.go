package loop

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/internal/command"
	"github.com/bricklayer-storage/bricklayer/internal/testns"
)

// A fragment's length is all that shows whether a heal's bytes reached the disk.
func TestAPowerCutLeavesNoFileItsLengthWithoutItsBytes(t *testing.T) {
	testns.Require(t, "xfs_io")
	r, written := newRig(t, 1<<30), bytes.Repeat([]byte("x"), 512)
	for _, size := range []uint64{32 * mib, 320 * mib} {
		b := r.written(size)
		path := filepath.Join(storage.MountPoint(b), "fragment")
		// A heal that is begun again first sets the length.
		require.NoError(t, os.WriteFile(path, written, 0o600))
		require.NoError(t, os.Truncate(path, int64(len(written))))
		// This writes the journal out, as another file's fsync would, and no data.
		_, err := command.Run(t.Context(), "xfs_io", "-x", "-c", "shutdown -f", storage.MountPoint(b))
		require.NoError(t, err)
		r.unmount(b)
		require.NoError(t, r.Mount(t.Context(), r.dev, b))
		found, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, written[:len(found)], found, b.FSType)
	}
}
