package install

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestGlfshealIsFoundOnAnyLibraryPath(t *testing.T) {
	t.Setenv("PATH", "")
	for _, dir := range []string{
		"usr/lib/aarch64-linux-gnu/glusterfs", "usr/lib/s390x-linux-gnu/glusterfs", "usr/lib64/glusterfs", "usr/lib/glusterfs",
		"usr/libexec/glusterfs", "usr/local/libexec/glusterfs", "usr/sbin",
	} {
		root := t.TempDir()
		_, err := findBelow(root, HealProgram)
		require.ErrorContains(t, err, "glusterfs-server")
		want := filepath.Join(root, dir, HealProgram)
		require.NoError(t, os.MkdirAll(filepath.Dir(want), 0o755))
		require.NoError(t, os.WriteFile(want, nil, 0o755))
		found, err := findBelow(root, HealProgram)
		require.NoError(t, err)
		require.Equal(t, want, found)
	}
}
