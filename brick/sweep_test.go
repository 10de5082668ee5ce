package brick

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
)

func TestSweepsReachEveryBrickInTurnWhileOthersComeAndGo(t *testing.T) {
	var r cursor
	take := func(n int, present ...byte) (taken []byte) {
		var ids []uuid.UUID
		for _, b := range present {
			ids = append(ids, uuid.UUID{b})
		}
		for _, id := range r.take(ids, n) {
			taken = append(taken, id[0])
		}
		return taken
	}
	require.Empty(t, take(2))
	require.Equal(t, []byte{2, 3}, take(2, 6, 5, 4, 3, 2))
	require.Equal(t, []byte{4, 5}, take(2, 1, 2, 4, 5, 6))
	require.Equal(t, []byte{6, 1}, take(2, 1, 2, 4, 5, 6))
	require.Equal(t, []byte{2, 1}, take(9, 1, 2))
}
