// Package candidate finds out what the planner must know beyond the records: which
// peers are online, and which devices have failed.
package candidate

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/singleflight"

	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// failureTimeout is how long a plan waits to hear of failed devices. With the
// store's own wait, a change without quorum still fails within 5 s.
const failureTimeout = 500 * time.Millisecond

// Outages is what a plan must allow for that the records do not show.
type Outages struct {
	// Peers lists the peers to take as offline.
	Peers   []uuid.UUID
	Devices placement.FailedDevices
}

// Finder lists the peers for the planner.
type Finder struct {
	store *store.Store
	peers transaction.Peers
	// asking joins the questions about failed devices, and lastFailed holds
	// each peer's latest answer.
	asking     singleflight.Group
	lastFailed sync.Map
}

// NewFinder returns a Finder.
func NewFinder(s *store.Store, peers transaction.Peers) *Finder {
	return &Finder{store: s, peers: peers}
}

// List returns each peer of a snapshot, with its devices.
func (f *Finder) List(snap *store.Snapshot, outages Outages) []placement.Candidate {
	var candidates []placement.Candidate
	for _, peer := range snap.Peers() {
		online := f.peers.Online(peer.ID) && !slices.Contains(outages.Peers, peer.ID)
		candidates = append(candidates,
			placement.Candidate{Peer: peer, Online: online, Devices: snap.DevicesOf(peer.ID), Failed: outages.Devices})
	}
	return candidates
}

// FailedDevices asks the online peers. Plans that are made at once share the answers.
func (f *Finder) FailedDevices(ctx context.Context) placement.FailedDevices {
	found, _, _ := f.asking.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), failureTimeout)
		defer cancel()
		snap := f.store.Snapshot()
		var owners []uuid.UUID
		for _, peer := range snap.Peers() {
			if f.peers.Online(peer.ID) && len(snap.DevicesOf(peer.ID)) > 0 {
				owners = append(owners, peer.ID)
			}
		}
		all := placement.FailedDevices{}
		for peer, answer := range transaction.Gather(ctx, f.peers, owners, wire.Query{DevicesOnly: true}) {
			// A peer that is too busy to answer stands by what it last said.
			if answer.Err == nil {
				f.lastFailed.Store(peer, answer.FailedDevices)
			}
			if last, ok := f.lastFailed.Load(peer); ok {
				maps.Copy(all, last.(map[uuid.UUID]string))
			}
		}
		return all, nil
	})
	return found.(placement.FailedDevices)
}
