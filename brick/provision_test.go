package brick

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyAnAbsentOrEmptyRootCountsAsLostStorage(t *testing.T) {
	root := t.TempDir()
	require.False(t, holdsFiles(filepath.Join(root, "absent")))
	require.False(t, holdsFiles(root))
	require.NoError(t, os.WriteFile(filepath.Join(root, "file"), nil, 0o600))
	require.True(t, holdsFiles(root))
}
