// Package membership makes a daemon a peer of a pool. Its Node wires together the
// packages below this one, and starts and stops them in order.
package membership

import (
	"github.com/google/uuid"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/bricklayer-storage/bricklayer/membership/advertise"
	"github.com/bricklayer-storage/bricklayer/membership/backup"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/membership/join"
	"github.com/bricklayer-storage/bricklayer/membership/leader"
	"github.com/bricklayer-storage/bricklayer/membership/lifetime"
	"github.com/bricklayer-storage/bricklayer/membership/member"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/membership/register"
	"github.com/bricklayer-storage/bricklayer/membership/rollout"
	"github.com/bricklayer-storage/bricklayer/membership/view"
	"github.com/bricklayer-storage/bricklayer/membership/voters"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// Node is a daemon's life in one generation of one pool. It builds the parts, which
// do the work, and starts and stops them in order.
type Node struct {
	cfg   Config
	self  uuid.UUID
	epoch store.Epoch
	// introduced is closed once the other peers have had a moment to answer.
	introduced chan struct{}

	lifetime *lifetime.Lifetime
	certs    *identity.Certs
	mesh     *mesh.Mesh
	link     *member.Link
	// external is nil for the embedded etcd.
	external externalEtcd
	client   *clientv3.Client
	store    *store.Store
	view     *view.View

	addresses   *advertise.Tracker
	registrar   *register.Registrar
	backups     *backup.Maker
	member      *member.Member
	observer    *voters.Observer
	changer     *voters.Changer
	maintenance *member.Maintenance

	inviter   *join.Inviter
	guest     *join.Guest
	remover   *join.Remover
	rollouts  *rollout.Coordinator
	restarter *rollout.Restarter
	leader    *leader.Loop
}

// Self is this peer's id.
func (n *Node) Self() uuid.UUID { return n.self }

// RunID names this start of the daemon.
func (n *Node) RunID() uuid.UUID { return n.cfg.Run }

// Store returns the pool's records.
func (n *Node) Store() *store.Store { return n.store }

// Mesh returns the connections to the other daemons.
func (n *Node) Mesh() *mesh.Mesh { return n.mesh }

// Introduced is closed once Online can be trusted.
func (n *Node) Introduced() <-chan struct{} { return n.introduced }

// Ended is closed once the Node cannot go on. Its users should then stop, and
// after them Run, which gives the cause.
func (n *Node) Ended() <-chan struct{} { return n.lifetime.Context().Done() }

// Online reports whether a peer can take work.
func (n *Node) Online(peer uuid.UUID) bool { return n.view.Online(peer) }

// HasQuorum reports whether another peer says that it reaches the store.
func (n *Node) HasQuorum(peer uuid.UUID) bool { return n.view.HasQuorum(peer) }

// Presence is what this peer says of itself. Its addresses may change while it runs.
func (n *Node) Presence() state.Presence { return n.addresses.Presence() }

// IsLeader reports whether this peer leads the pool. For a moment two peers may think
// so, so what they do must be guarded by what they read.
func (n *Node) IsLeader() bool { return n.leader.IsLeader() }

// Voters describes the store's members.
func (n *Node) Voters() *voters.Observer { return n.observer }

// VoterChanger changes the store's members.
func (n *Node) VoterChanger() *voters.Changer { return n.changer }

// Backups makes and keeps this peer's backups.
func (n *Node) Backups() *backup.Maker { return n.backups }

// Rollouts starts rollouts and reports on them.
func (n *Node) Rollouts() *rollout.Coordinator { return n.rollouts }

// Inviter adds daemons to the pool.
func (n *Node) Inviter() *join.Inviter { return n.inviter }

// Guest takes this daemon into another pool.
func (n *Node) Guest() *join.Guest { return n.guest }

// Remover sees leaving peers out.
func (n *Node) Remover() *join.Remover { return n.remover }
