package selfheal

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
)

func TestOnlyABacklogThatDoesNotShrinkGetsFullHealsAndEverFewer(t *testing.T) {
	fullAt := func(pause int, entries func(second int) int) (seconds []int) {
		var u healProgress
		for n := 0; n <= 200; n += pause {
			var full bool
			u, full = u.next(entries(n), time.Unix(int64(n), 0))
			if full {
				seconds = append(seconds, n)
			}
		}
		return seconds
	}
	require.Equal(t, []int{20, 40, 80, 160}, fullAt(1, func(int) int { return 1 }))
	require.Equal(t, []int{70, 90, 130}, fullAt(10, func(n int) int { return max(2, 52-n) }), "the back-off must not put it off")
	require.Empty(t, fullAt(1, func(n int) int { return 100 - n/10 }))
	require.Empty(t, fullAt(1, func(int) int { return healindex.Limit }))
}

func TestPausesGrowToACap(t *testing.T) {
	const most = 10 * time.Second
	for failures, want := range map[int]time.Duration{1: 250 * time.Millisecond, 3: time.Second, 7: most, 1000: most} {
		assert.Equal(t, want, controller.DefaultBackoff().After(failures))
	}
	for heals, want := range map[int]time.Duration{1: time.Second, 10: time.Second, 14: 2 * time.Second, 1000: most} {
		assert.Equal(t, want, healPause(heals))
	}
}
