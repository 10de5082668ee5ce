package chaos

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheSeedAloneFixesTheFaults(t *testing.T) {
	require.Equal(t, schedule(7, 3, time.Minute), schedule(7, 3, time.Minute))
	require.NotEqual(t, schedule(7, 3, time.Minute), schedule(8, 3, time.Minute))
}

func TestFaultsAreFrequentOfEveryKindAndOverlapWithoutClashing(t *testing.T) {
	majorities := 0
	for seed := range uint64(100) {
		peers := 3 + 2*int(seed%2)
		faults := schedule(seed, peers, 90*time.Second)
		require.GreaterOrEqual(t, len(faults), 55, "seed %d", seed)
		kinds := map[faultKind]bool{}
		for i, f := range faults {
			kinds[f.kind] = true
			require.False(t, slices.ContainsFunc(faults[:i], f.clashes), "seed %d: %s", seed, f)
			stopped := 0
			for _, other := range faults[:i+1] {
				if other.stopsDaemon() && other.until > f.from {
					stopped++
				}
			}
			if peers == 3 && stopped >= 2 {
				majorities++
			}
		}
		require.Len(t, kinds, len(faultKinds()), "seed %d", seed)
	}
	require.Greater(t, majorities, 50, "too few faults take quorum away")
}
