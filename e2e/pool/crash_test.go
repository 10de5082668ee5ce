package pool

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASweepReturnsToAStepThatAStrayOneShiftedPastIt(t *testing.T) {
	steps := []string{"write", "about to commit", "committed"}
	for strayIn := range len(steps) + 2 {
		rounds := 0
		died, ended := sweep(func(n int) [][]string {
			passed := steps
			if rounds++; rounds == strayIn {
				passed = append([]string{"stray"}, steps...)
			}
			return [][]string{passed[:min(n, len(passed))]}
		})
		require.True(t, ended)
		require.Subset(t, died, steps, "with a stray step in round %d", strayIn)
	}
}

func TestASweepOfStepsWithoutEndFails(t *testing.T) {
	_, ended := sweep(func(n int) [][]string { return [][]string{make([]string, n)} })
	require.False(t, ended)
}
