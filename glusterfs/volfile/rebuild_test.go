package volfile

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
)

func TestBricksThatAreBeingFilledAreNeverAQuorumByThemselves(t *testing.T) {
	for name, test := range map[string]struct {
		width   int
		filling []int
		want    string
	}{
		"one of three":      {3, []int{0}, "quorum-type auto"},
		"two of three":      {3, []int{1, 2}, "quorum-count 3"},
		"the first of two":  {2, []int{0}, "quorum-count 2"},
		"the second of two": {2, []int{1}, "quorum-type auto"},
		"the first of four": {4, []int{0, 1}, "quorum-count 3"},
	} {
		l := layout(state.Replicate, 1, test.width)
		l.Volume.Options = map[string]string{replicateKind + ".quorum-type": "auto"}
		for _, i := range test.filling {
			l.Volume.Subvols[0].Slots[i].Stage = state.Filling
		}
		text, err := Client(l)
		require.NoError(t, err)
		require.Contains(t, text, "option "+test.want+"\n", name)
	}
}
