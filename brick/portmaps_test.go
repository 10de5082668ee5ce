package brick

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

func TestASilentPeerIsGivenUpEarlyOnlyWhereTheOtherBricksAreEnough(t *testing.T) {
	for bricks, enough := range map[string]bool{
		"-uu": true, "uuu": true, "-ww": true, "-ud": false, "-un": false, "-bu": false, "-u-": false, "-u": false, "-": false,
		"-ll": false, "-lu": false, "-eu": false, "-ou": false,
	} {
		v, answers := fake.Reports(state.Replicate, bricks)
		require.Equal(t, enough, servesWithout(v, []uuid.UUID{{1}}, answers), bricks)
	}
}

func TestADaemonThatIsStoppingPromisesNoPorts(t *testing.T) {
	m := &Manager{volfiles: &volfileServer{}}
	require.NoError(t, m.promisePorts(t.Context(), wire.Report{}))
	m.KeepPromises()
	require.Error(t, m.promisePorts(t.Context(), wire.Report{}))
}
