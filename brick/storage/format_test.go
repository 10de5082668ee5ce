package storage

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/internal/command"
)

// The least size of the log depends on the features that mkfs.xfs turns on by default.
func TestMkfsAcceptsEverySmallSize(t *testing.T) {
	t.Setenv("PATH", command.WithSystemPath(os.Getenv("PATH")))
	if err := CheckFilesystems(); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	image := filepath.Join(t.TempDir(), "image")
	require.NoError(t, os.WriteFile(image, nil, 0o600))
	for _, size := range []uint64{20, 127, 128, 200, 299} {
		require.NoError(t, os.Truncate(image, int64(size*MiB)))
		assert.NoError(t, Format(t.Context(), image, size*MiB), "%d MiB", size)
	}
}
