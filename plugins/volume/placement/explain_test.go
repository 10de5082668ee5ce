package placement

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
)

func TestAPlanSaysWhyEachPeerIsUsedOrNot(t *testing.T) {
	explain := func(candidates []Candidate) (lines []api.PeerChoice) {
		o := requestOf(request{Size: gib, Replica: 3})
		placed, err := Plan(o, candidates)
		require.NoError(t, err)
		var bricks []state.Brick
		for _, d := range placed[0] {
			bricks = append(bricks, state.Brick{BrickRef: state.BrickRef{PeerID: d.PeerID}, DeviceID: d.ID})
		}
		return Explain(o, candidates, bricks)
	}
	candidates := candidatesOf(9*gib, 8*gib, 7*gib, 2*gib, 100*mib, 9*gib, 9*gib)
	candidates[5].Peer.Maintenance, candidates[6].Online = true, false
	require.Equal(t, []api.PeerChoice{
		{PeerID: peerID(0), Bricks: 1, Reason: "is online and has room (/data: 9.0 GiB free, bricks so far: 0)"},
		{PeerID: peerID(1), Bricks: 1, Reason: "is online and has room (/data: 8.0 GiB free, bricks so far: 0)"},
		{PeerID: peerID(2), Bricks: 1, Reason: "is online and has room (/data: 7.0 GiB free, bricks so far: 0)"},
		{PeerID: peerID(3), Reason: "has room (/data: 2.0 GiB free, bricks so far: 0), but other peers rank higher"},
		{PeerID: peerID(4), Reason: "has too little free space (100.0 MiB on /data, where a brick takes 1.0 GiB)"},
		{PeerID: peerID(5), Reason: "is in maintenance"},
		{PeerID: peerID(6), Reason: "is offline"},
	}, explain(candidates))

	candidates[2].Online = false
	require.Contains(t, explain(candidates[:3])[2].Reason, "is offline, but too few online zones have room")
}
