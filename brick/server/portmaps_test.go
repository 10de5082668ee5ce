package server

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/brick/fake"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func TestANewGraphWaitsOnlyForDaemonsWhoseBricksItNeeds(t *testing.T) {
	for bricks, waits := range map[string]bool{
		"uuu": false, "-uu": false, "-ww": false, "udd": false, "-ud": true, "-un": true, "-u": true, "-": true,
	} {
		missed := missedPeers(fake.Reports(state.Replicate, bricks))
		require.Equal(t, waits, len(missed) > 0, bricks)
	}
	require.Equal(t, []uuid.UUID{{1}}, missedPeers(fake.Reports(state.Disperse, "-un")))
}

func TestADaemonThatIsStoppingPromisesNoPorts(t *testing.T) {
	s := &Server{}
	require.NoError(t, s.PromisePorts(t.Context(), wire.Report{}))
	s.KeepPromises()
	require.Error(t, s.PromisePorts(t.Context(), wire.Report{}))
}
