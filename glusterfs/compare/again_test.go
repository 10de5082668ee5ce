package compare_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
)

func TestOnlyRowsThatAreTheSameAfterThePauseLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		unchanged, err := compare.LookAgain(t.Context(), time.Second, [][]int{{1, 2}, {1, 2}, {3, 4}}, func() ([][]int, error) {
			require.Equal(t, time.Second, time.Since(start))
			return [][]int{{1, 2}, {2, 2}, {3, 4}}, nil
		})
		require.NoError(t, err)
		require.Equal(t, []int{0, 2}, unchanged)
	})
}

func TestNothingLastsWithoutASecondLook(t *testing.T) {
	silent := errors.New("no answer")
	look := func() ([][]int, error) { return nil, silent }
	unchanged, err := compare.LookAgain(t.Context(), 0, [][]int{{1, 2}}, look)
	require.ErrorIs(t, err, silent)
	require.Empty(t, unchanged)

	ended, end := context.WithCancel(t.Context())
	end()
	_, err = compare.LookAgain(ended, time.Hour, [][]int{{1, 2}}, look)
	require.ErrorIs(t, err, context.Canceled)
}
