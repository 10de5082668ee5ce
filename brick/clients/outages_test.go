package clients

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/brick/fake"
	"github.com/bricklayer-storage/bricklayer/state"
)

func TestASilentPeerIsGivenUpEarlyOnlyWhereTheOtherBricksAreEnough(t *testing.T) {
	for bricks, enough := range map[string]bool{
		"-uu": true, "uuu": true, "-ww": true, "-ud": false, "-un": false, "-bu": false, "-u-": false, "-u": false, "-": false,
		"-ll": false, "-lu": false, "-eu": false, "-ou": false,
	} {
		v, answers := fake.Reports(state.Replicate, bricks)
		require.Equal(t, enough, servesWithout(v, []uuid.UUID{{1}}, answers), bricks)
	}
}
