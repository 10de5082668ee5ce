package join

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestADroppedPeerLeavesOnlyAbandonedBricksAndItsRevocation(t *testing.T) {
	for count, commits := range map[int]int{0: 1, dropBatch: 1, dropBatch + 1: 2} {
		peer, other := state.Peer{ID: uuid.New(), Admission: uuid.New(), Leaving: true}, uuid.New()
		dev := state.Device{ID: uuid.New(), PeerID: peer.ID}
		brick := func(owner uuid.UUID) state.Brick {
			return state.Brick{BrickRef: state.BrickRef{ID: uuid.New(), PeerID: owner}, DeviceID: dev.ID, RootDevice: "/srv", Claim: 9, Size: 8}
		}
		bystander := brick(other)
		records := []any{peer, dev, bystander, state.Device{PeerID: other}}
		for range count {
			records = append(records, brick(peer.ID), state.Removal{Brick: brick(peer.ID)})
		}
		snap := store.NewSnapshot(records...)
		for range commits {
			require.False(t, snap.Revoked(peer.Admission))
			c := store.NewChange(snap)
			dropPeer(c, peer, time.Now())
			snap = c.Snapshot
		}

		require.True(t, snap.Revoked(peer.Admission))
		require.Empty(t, snap.Peers())
		require.Empty(t, snap.RemovalsOf(peer.ID))
		require.Equal(t, []state.Device{{PeerID: other}}, snap.Devices())
		require.Equal(t, []state.Brick{bystander}, snap.BricksOf(other))
		require.Len(t, snap.BricksOf(peer.ID), count)
		for _, b := range snap.BricksOf(peer.ID) {
			require.Equal(t, state.Brick{BrickRef: b.BrickRef, Size: 8, Abandoned: true}, b)
		}
	}
}
