package volume

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

func TestAClientSeesTheFullestDataBrick(t *testing.T) {
	sv, answers := state.Subvol{Kind: state.Replicate}, transaction.Answers{}
	for n, free := range []uint64{80, 60, 5} {
		ref := state.BrickRef{ID: uuid.New(), PeerID: peerID(n)}
		sv.Slots = append(sv.Slots, state.Slot{BrickRef: ref, Arbiter: n == 2})
		answer := transaction.Answer{}
		answer.Bricks = map[uuid.UUID]wire.BrickReport{ref.ID: {Online: true, Usage: wire.Usage{Capacity: 100, Used: 100 - free, Free: free}}}
		answers[ref.PeerID] = answer
	}
	size := func(subvols ...state.Subvol) api.Size {
		return clientSize(store.NewSnapshot(), state.Volume{Subvols: subvols}, answers)
	}
	require.Equal(t, api.Size{Capacity: 100, Used: 40, Free: 60}, size(sv))

	sv.Kind, sv.Redundancy, sv.Slots[2].Arbiter = state.Disperse, 1, false
	require.Equal(t, api.Size{Capacity: 400, Used: 380, Free: 20}, size(sv, sv))
}
