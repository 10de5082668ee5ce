package events

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestInALargePoolNewsGoesThroughHubsThatAnswer(t *testing.T) {
	sources := func(self, peers byte, seats ...byte) (asked []byte) {
		var records []any
		for n := range peers {
			records = append(records, state.Peer{ID: uuid.UUID{15: n}})
		}
		for _, n := range seats {
			records = append(records, state.Seat{PeerID: uuid.UUID{15: n}})
		}
		answers := func(id uuid.UUID) bool { return id[15] != 1 }
		for _, id := range sourcesOf(uuid.UUID{15: self}, hubsIn(store.NewSnapshot(records...), answers)) {
			asked = append(asked, id[15])
		}
		return asked
	}
	require.Equal(t, []byte{0, 1, 2, 3}, sources(4, 5, 0, 1, 2))
	require.Equal(t, []byte{9}, sources(7, 100, 1, 7, 9))
	require.Equal(t, []byte{7}, sources(50, 100, 1, 7, 9))
	require.Equal(t, []byte{9}, sources(51, 100, 1, 7, 9))
	require.Equal(t, []byte{2, 3, 4, 5}, sources(0, 100))
	require.Len(t, sources(50, 100, 1), 1)
}
