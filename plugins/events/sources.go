package events

import (
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/store"
)

// smallPool is the most peers that all ask each other. In a larger pool that
// would cost each event a call for every pair, so news goes through a few hubs.
const smallPool = 5

// othersIn lists all peers but self.
func othersIn(snap *store.Snapshot, self uuid.UUID) (ids []uuid.UUID) {
	for _, peer := range snap.Peers() {
		if peer.ID != self {
			ids = append(ids, peer.ID)
		}
	}
	return ids
}

// hubsIn lists the peers that answer and are the likeliest to announce events:
// the store's members or, with an external store, the first few peers.
func hubsIn(snap *store.Snapshot, answers func(uuid.UUID) bool) []uuid.UUID {
	var members, first []uuid.UUID
	peers := snap.Peers()
	for _, peer := range peers {
		if len(peers) > smallPool && !answers(peer.ID) {
			continue
		}
		if _, seated := snap.Seat(peer.ID); seated {
			members = append(members, peer.ID)
		}
		if len(first) < smallPool {
			first = append(first, peer.ID)
		}
	}
	if len(peers) <= smallPool || len(members) == 0 {
		return first
	}
	return members
}

// sourcesOf lists whom a peer asks as a matter of routine: a hub asks the other
// hubs, and any other peer one of them.
func sourcesOf(self uuid.UUID, hubs []uuid.UUID) []uuid.UUID {
	if len(hubs) == 0 || slices.Contains(hubs, self) {
		return slices.DeleteFunc(slices.Clone(hubs), func(id uuid.UUID) bool { return id == self })
	}
	return []uuid.UUID{hubs[int(self[len(self)-1])%len(hubs)]}
}
