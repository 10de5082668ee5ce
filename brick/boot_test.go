package brick

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
)

func TestABootsIDOutlastsTheDaemonAndNotAShutdown(t *testing.T) {
	cfg := Config{Self: uuid.New(), RunDir: t.TempDir(), LogDir: t.TempDir()}
	id := func() uuid.UUID {
		id, _, err := bootOf(cfg.RunDir)
		require.NoError(t, err)
		return id
	}
	first := id()
	require.Equal(t, first, id())
	for range 2 {
		_, _, err := Shutdown(t.Context(), cfg, t.TempDir())
		require.NoError(t, err)
	}
	require.NotEqual(t, first, id())
}
