package brick

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/brick/status"
)

func TestABootsIDOutlastsTheDaemonAndNotAShutdown(t *testing.T) {
	cfg := Config{Self: uuid.New(), RunDir: t.TempDir(), LogDir: t.TempDir()}
	id := func() uuid.UUID {
		boot, err := status.BootOf(cfg.RunDir)
		require.NoError(t, err)
		return boot.ID
	}
	first := id()
	require.Equal(t, first, id())
	for range 2 {
		_, _, err := Shutdown(t.Context(), cfg, t.TempDir())
		require.NoError(t, err)
	}
	require.NotEqual(t, first, id())
}
