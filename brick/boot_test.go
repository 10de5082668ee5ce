package brick

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
)

func TestOnlyACleanStopCarriesABootsIDOver(t *testing.T) {
	stateDir, runDir := t.TempDir(), ""
	id := func() uuid.UUID {
		id, _, err := bootOf(runDir, stateDir)
		require.NoError(t, err)
		return id
	}
	boot := func() uuid.UUID {
		runDir = t.TempDir()
		return id()
	}
	stop := func() { require.NoError(t, noteCleanStop(runDir, stateDir)) }

	first := boot()
	stop()
	require.Equal(t, first, boot(), "after a clean stop")
	require.Equal(t, first, id(), "after a restart of the daemon")
	second := boot()
	require.NotEqual(t, first, second, "after a power cut")

	stop()
	require.Equal(t, second, id())
	third := boot()
	require.NotEqual(t, second, third, "after a power cut, if the bricks had been started again")

	(&Manager{cfg: Config{RunDir: runDir}}).noteTrouble()
	stop()
	require.NotEqual(t, third, boot(), "after a brick failed")
}
