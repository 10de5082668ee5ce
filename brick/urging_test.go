package brick

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/glusterfs/heal"
)

func TestOnlyABacklogThatDoesNotShrinkGetsFullHealsAndEverFewer(t *testing.T) {
	fullAt := func(entries func(n int) int) (heals []int) {
		var u urging
		for n := 1; n <= 200; n++ {
			if u = u.next(entries(n)); u.full() {
				heals = append(heals, n)
			}
		}
		return heals
	}
	require.Equal(t, []int{15, 30, 60, 120}, fullAt(func(int) int { return 1 }))
	require.Empty(t, fullAt(func(n int) int { return 100 - n/10 }))
	require.Empty(t, fullAt(func(int) int { return heal.Limit }))
}
