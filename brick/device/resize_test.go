package device

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/state"
)

func TestATotalRisesByItselfOnlyWithItsDiskAndNeverFalls(t *testing.T) {
	recorded := state.Device{Total: 80, Measured: 100, Claimed: 30}
	for name, c := range map[string]struct{ recorded, measured, want state.Device }{
		"the disk grew":             {recorded, state.Device{Total: 170, Measured: 200}, state.Device{Total: 170, Measured: 200, Claimed: 30}},
		"other files were deleted":  {recorded, state.Device{Total: 95, Measured: 100}, recorded},
		"other files took the room": {recorded, state.Device{Total: 50, Measured: 200}, state.Device{Total: 80, Measured: 200, Claimed: 30}},
		"it was never measured":     {state.Device{Total: 80}, state.Device{Total: 170, Measured: 200}, state.Device{Total: 170, Measured: 200}},
		"it was capped meanwhile": {
			state.Device{Total: 8, Limit: 8}, state.Device{Total: 170, Measured: 200}, state.Device{Total: 8, Limit: 8},
		},
	} {
		require.Equal(t, c.want, grown(c.recorded, c.measured), name)
	}
}

func TestACapMustHoldTheClaimsAndTheUnexplainedStorage(t *testing.T) {
	recorded := state.Device{Total: 80, Claimed: 30, Unexplained: 10}
	_, err := resized(recorded, state.Device{Limit: 39, Total: 39})
	require.ErrorIs(t, err, storage.ErrRefused)
	dev, err := resized(recorded, state.Device{Limit: 40, Total: 40, Measured: 100})
	require.NoError(t, err)
	require.Equal(t, state.Device{Limit: 40, Total: 40, Measured: 100, Claimed: 30, Unexplained: 10}, dev)
}
