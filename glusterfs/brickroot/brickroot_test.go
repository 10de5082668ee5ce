package brickroot

import (
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/internal/test/testns"
)

func TestMain(m *testing.M) { testns.Main(m) }

func TestRootIsNeverTakenFromAnother(t *testing.T) {
	testns.Require(t)
	root, volume := filepath.Join(t.TempDir(), "brick"), uuid.New()
	require.ErrorIs(t, Verify(root, volume), ErrMissing)
	require.NoError(t, Prepare(root, volume))
	require.NoError(t, Prepare(root, volume))
	require.ErrorIs(t, Prepare(root, uuid.New()), ErrForeign)
	require.NoError(t, Verify(root, volume))
	require.ErrorIs(t, Prepare(filepath.Dir(root), volume), ErrForeign, "unmarked, with files")
}
