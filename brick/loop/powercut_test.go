package loop

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
)

// A fragment's length is all that shows whether a heal's bytes reached the disk.
func TestAPowerCutLeavesNoFileItsLengthWithoutItsBytes(t *testing.T) {
	r, written := newRig(t, 1<<30), bytes.Repeat([]byte("x"), 512)
	for _, fsType := range []string{storage.Ext4, storage.XFS} {
		b := r.writtenOn(fsType, 32*mib)
		path := filepath.Join(storage.MountPoint(b), "fragment")
		// A heal that is begun again first sets the length.
		require.NoError(t, os.WriteFile(path, written, 0o600))
		require.NoError(t, os.Truncate(path, int64(len(written))))
		// This writes the journal out, as another file's fsync would, and no data.
		r.xfsIO(b, "shutdown -f")
		r.unmount(b)
		require.NoError(t, r.Mount(t.Context(), r.dev, b))
		found, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, written[:len(found)], found, b.FSType)
	}
}

// The bricks have groups of 80 MiB. So the first size adds a short one, the
// second lengthens it, and the third completes it and adds another.
func TestXFSMountsAndKeepsItsFilesAfterAPowerCutThatFollowsGrowths(t *testing.T) {
	const directories = 12 // XFS deals them out over the groups
	for _, sizes := range [][]uint64{{346}, {346, 371}, {346, 426}, {346, 371, 426}} {
		for _, spaced := range []bool{false, true} {
			t.Run(fmt.Sprint(sizes, " spaced ", spaced), func(t *testing.T) {
				r := newRig(t, 0)
				b := r.written(320 * mib)
				var files []string
				write := func() {
					for range directories {
						file := filepath.Join(storage.MountPoint(b), fmt.Sprint(len(files)), "file")
						require.NoError(t, os.Mkdir(filepath.Dir(file), 0o700))
						require.NoError(t, os.WriteFile(file, []byte(file), 0o600))
						files = append(files, file)
					}
					r.xfsIO(b, "syncfs")
				}
				r.writeBack(b) // An older entry would keep every growth in the log.
				for _, size := range sizes {
					if spaced {
						r.writeBack(b)
						write()
					}
					b.Size = size * mib
					if err := r.Grow(t.Context(), r.dev, b); spaced || !errors.Is(err, storage.ErrTooSoon) {
						require.NoError(t, err)
					}
					write()
				}
				capacity := usageOf(t, storage.MountPoint(b)).Capacity

				r.xfsIO(b, "shutdown")
				require.NoError(t, r.Mount(t.Context(), r.dev, b))
				require.Equal(t, capacity, usageOf(t, storage.MountPoint(b)).Capacity)
				for _, file := range files {
					found, err := os.ReadFile(file)
					require.NoError(t, err)
					require.Equal(t, file, string(found))
				}
				require.NoError(t, r.Grow(t.Context(), r.dev, b), "recovery has written all back")
			})
		}
	}
}
