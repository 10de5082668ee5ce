// Package view joins the records and the probes into one peer's view of the others:
// which can take work, and when that may have changed.
package view

import (
	"context"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/store"
)

// awaitInterval is the longest wait between looks at a condition.
const awaitInterval = 200 * time.Millisecond

// View is what one peer sees of the others.
type View struct {
	self  uuid.UUID
	store *store.Store
	mesh  *mesh.Mesh

	mu sync.Mutex
	// leader is closed and replaced when the store's leader changes.
	leader chan struct{}
}

// New returns a peer's View.
func New(self uuid.UUID, records *store.Store, probes *mesh.Mesh) *View {
	return &View{self: self, store: records, mesh: probes, leader: make(chan struct{})}
}

// Online reports whether a peer can take work: it answers probes, and is not
// known to be cut off from a store that this peer reaches.
func (v *View) Online(peer uuid.UUID) bool {
	if peer == v.self {
		return true
	}
	seen := v.mesh.Status(peer)
	_, leased := v.store.Snapshot().Lease(peer)
	return seen.Reachable && (leased || !seen.CutOff || !v.store.Quorate())
}

// HasQuorum reports whether another peer answers probes, and says that it
// reaches the store. This peer needs no quorum to tell.
func (v *View) HasQuorum(peer uuid.UUID) bool {
	seen := v.mesh.Status(peer)
	return seen.Reachable && seen.Quorate
}

// Working reports whether a peer that was admitted is ready for work.
func (v *View) Working(id uuid.UUID) bool {
	snap := v.store.Snapshot()
	peer, known := snap.Peer(id)
	_, leased := snap.Lease(id)
	quorate := v.mesh.Status(id).Quorate
	if id == v.self {
		quorate = v.store.Quorate()
	}
	return known && !peer.Joining && leased && quorate && v.Online(id)
}

// NoteLeaderChange is for this peer's etcd member to call when it has a new leader.
func (v *View) NoteLeaderChange() {
	v.mu.Lock()
	defer v.mu.Unlock()
	close(v.leader)
	v.leader = make(chan struct{})
}

func (v *View) leaderChanged() <-chan struct{} {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.leader
}

// Sources wake a controller at its start, and whenever the pool's own records, this
// peer's quorum, a peer or the leader have changed. A grace runs out with none of these.
func (v *View) Sources() []controller.Source[controller.Only] {
	return []controller.Source[controller.Only]{
		controller.OnChange(v.store.PoolChanged, controller.Only{}),
		controller.OnChange(v.mesh.Changed, controller.Only{}),
		controller.OnChange(v.leaderChanged, controller.Only{}),
	}
}

// Await returns once cond holds, or with the error of ctx. It looks at each change
// that Sources has, and now and then without one.
func (v *View) Await(ctx context.Context, cond func() bool) error {
	for {
		records, peers, leader := v.store.PoolChanged(), v.mesh.Changed(), v.leaderChanged()
		if cond() {
			return nil
		}
		select {
		case <-records:
		case <-peers:
		case <-leader:
		case <-time.After(wake.UntilBeat(awaitInterval)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
