package health

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// AskTimeout lets a read that asks the peers answer within two seconds.
const AskTimeout = 1500 * time.Millisecond

// HarmOfStopping asks the peers now, and names each subvolume that could not do
// without the given peer's bricks. Bricks that wait to be healed count as absent.
func HarmOfStopping(ctx context.Context, peers transaction.Peers, snap *store.Snapshot, peer state.Peer) []string {
	return harmAmong(ctx, peers, snap.Volumes(), peer)
}

// AvoidableHarmOfStopping is HarmOfStopping without the subvolumes that could
// not do without the peer even if all were well.
func AvoidableHarmOfStopping(ctx context.Context, peers transaction.Peers, snap *store.Snapshot, peer state.Peer) []string {
	volumes := snap.Volumes()
	for i, v := range volumes {
		allWell := transaction.Suppose(snap.BricksIn(v), func(state.Brick) (wire.BrickReport, error) {
			return wire.BrickReport{Online: true}, nil
		})
		volumes[i].Subvols = slices.DeleteFunc(slices.Clone(v.Subvols), func(sv state.Subvol) bool {
			return len(harms([]state.Volume{{Subvols: []state.Subvol{sv}}}, allWell, peer)) > 0
		})
	}
	return harmAmong(ctx, peers, volumes, peer)
}

func harmAmong(ctx context.Context, peers transaction.Peers, volumes []state.Volume, peer state.Peer) []string {
	volumes = slices.DeleteFunc(volumes, func(v state.Volume) bool {
		return v.State != state.Started || !slices.Contains(transaction.Owners(v), peer.ID)
	})
	answers := transaction.Gather(ctx, peers, transaction.Owners(volumes...), wire.Query{Blame: true})
	if err := answers[peer.ID].Err; err != nil && peers.Online(peer.ID) {
		return []string{fmt.Sprintf("peer %s did not report on its bricks: %v", peer.Name, err)}
	}
	return harms(volumes, answers, peer)
}

func harms(volumes []state.Volume, answers transaction.Answers, peer state.Peer) []string {
	var found []string
	for _, v := range volumes {
		for _, sv := range v.Subvols {
			var stopping []string
			for _, slot := range sv.Slots {
				if slot.PeerID == peer.ID {
					stopping = append(stopping, slot.Name)
				}
			}
			if group := transaction.Group(sv, answers, transaction.Serving); !group.MayStop(stopping...) {
				found = append(found, fmt.Sprintf(
					"volume %s would lose quorum in %s: %d of its %d bricks would be online and healed, and %d are needed",
					v.Name, sv.Name, group.WholeWithout(stopping...), len(sv.Slots), group.Needed()))
			}
		}
	}
	return found
}
