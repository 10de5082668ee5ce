package transaction

import (
	"math/rand/v2"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestDevicesAccountForExactlyTheirBricksAndRemovals(t *testing.T) {
	refused := 0
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		snap := store.NewSnapshot(
			state.Pool{Format: state.Format},
			state.Device{ID: uuid.UUID{1}, PeerID: uuid.UUID{1}, Total: 100},
			state.Device{ID: uuid.UUID{2}, PeerID: uuid.UUID{1}, Total: 300, Unexplained: 50},
			state.Device{ID: uuid.UUID{3}, PeerID: uuid.UUID{2}, Total: 70},
		)
		// Old references stay in the draw, so steps are also repeated and out of order.
		refs := []state.BrickRef{{}}
		for range 200 {
			c := store.NewChange(snap)
			switch ref := refs[random.IntN(len(refs))]; random.IntN(3) {
			case 0:
				dev := c.Devices()[random.IntN(3)]
				b := state.Brick{BrickRef: state.BrickRef{ID: uuid.New(), PeerID: dev.PeerID}, DeviceID: dev.ID, Claim: 1 + random.Uint64N(40)}
				if err := AddBrick(c, b); b.Claim > dev.Free() {
					require.ErrorIs(t, err, ErrOverdrawn)
					require.True(t, c.Empty())
					refused++
				} else {
					require.NoError(t, err)
					refs = append(refs, b.BrickRef)
				}
			case 1:
				DropBrick(c, ref)
			case 2:
				FinishRemoval(c, ref)
			}
			snap = c.Snapshot
			requireBalanced(t, snap, seed)
		}

		c := store.NewChange(snap)
		for _, ref := range refs {
			DropBrick(c, ref)
			FinishRemoval(c, ref)
		}
		for _, dev := range c.Devices() {
			require.Zero(t, dev.Claimed+dev.PendingRelease, "seed %d", seed)
		}
	}
	require.NotZero(t, refused)
}

func requireBalanced(t *testing.T, snap *store.Snapshot, seed uint64) {
	for _, dev := range snap.Devices() {
		want := dev
		want.Claimed, want.Bricks, want.PendingRelease = 0, 0, 0
		for _, b := range snap.BricksOf(dev.PeerID) {
			if b.DeviceID == dev.ID {
				want.Claimed += b.Claim
				want.Bricks++
			}
		}
		for _, removal := range snap.RemovalsOf(dev.PeerID) {
			if removal.Brick.DeviceID == dev.ID {
				want.PendingRelease += removal.Brick.Claim
			}
		}
		require.Equal(t, want, dev, "seed %d", seed)
		require.LessOrEqual(t, dev.Claimed+dev.Unexplained, dev.Total, "seed %d", seed)
	}
}

func TestAnAbandonedBrickLeavesNoRemovalRecord(t *testing.T) {
	b := state.Brick{BrickRef: state.BrickRef{ID: uuid.New(), PeerID: uuid.New()}, Abandoned: true}
	c := store.NewChange(store.NewSnapshot(b))
	DropBrick(c, b.BrickRef)
	require.Empty(t, c.BricksOf(b.PeerID))
	require.Empty(t, c.RemovalsOf(b.PeerID))
}
