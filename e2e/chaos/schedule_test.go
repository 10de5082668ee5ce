package chaos

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheSeedAloneFixesTheFaults(t *testing.T) {
	require.Equal(t, schedule(7, 3, time.Minute, faultKinds()), schedule(7, 3, time.Minute, faultKinds()))
	require.NotEqual(t, schedule(7, 3, time.Minute, faultKinds()), schedule(8, 3, time.Minute, faultKinds()))
}

func TestFaultsAreFrequentOfEveryKindAndOverlapWithoutClashing(t *testing.T) {
	majorities := 0
	for seed := range uint64(100) {
		peers := 3 + 2*int(seed%2)
		faults := schedule(seed, peers, 90*time.Second, faultKinds())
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

func TestFaultsAreChosenByName(t *testing.T) {
	for list, want := range map[string][]faultKind{
		"all":               faultKinds(),
		"no-power-cut":      faultKinds()[1:],
		"killed-brick,kill": {kill, killedBrick},
		"power-cut":         {powerCut},
	} {
		kinds, err := parseFaults(list)
		require.NoError(t, err)
		require.Equal(t, want, kinds)
		struck := map[faultKind]bool{}
		for _, f := range schedule(1, 3, time.Minute, kinds) {
			require.Contains(t, want, f.kind)
			struck[f.kind] = true
		}
		require.Len(t, struck, len(want))
	}
	for list, want := range map[string]string{"": "is no fault", "no-all": "is no fault", "fire": "packet-loss", "kill,no-kill": "leaves no"} {
		_, err := parseFaults(list)
		require.ErrorContains(t, err, want)
	}
}
