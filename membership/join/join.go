// Package join adds peers to the pool and removes them. An Inviter is the pool's side
// of a join, a Guest the new machine's, and a Remover sees a leaving peer out.
package join

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/internal/retry"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/membership/lifetime"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/membership/view"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// An invitation is two calls on one connection. The greeting proves the secret both
// ways and changes nothing. The inviter then records the peer as joining, and
// the welcome hands it the pool's authority. The peer itself ends the join,
// when it first reaches the store.
const (
	greet   mesh.Procedure[struct{}, greeting]            = "greet"
	welcome mesh.Procedure[identity.Membership, struct{}] = "welcome"
)

// A join by token is one call, from the new machine to any peer. The pool's
// commit and the new machine's write of its identity are its two steps. Between
// them, the same token repeats it.
const (
	joinByToken mesh.Procedure[greeting, acceptance] = "apply"
	arrive      mesh.Procedure[uuid.UUID, struct{}]  = "arrive"
)

const (
	// leaveTimeout is how long a removed peer may take to learn of it.
	leaveTimeout = 10 * time.Second
	// changeTimeout is how long a request waits for a peer to arrive or go, and the voters to follow.
	changeTimeout = 20 * time.Second
	// retryDelay is the wait between attempts at a step that failed.
	retryDelay = 200 * time.Millisecond
)

var (
	// ErrNotLone is returned for a daemon that cannot join as it is.
	ErrNotLone = errors.New("only a lone daemon can join a pool")
	// ErrOccupied is returned for a daemon that has too much of its own to join a pool.
	ErrOccupied = errors.New("this daemon is not empty and alone")
	// ErrAlreadyPeer is returned for a daemon that is in the pool.
	ErrAlreadyPeer = errors.New("peer is already in the pool")
	// ErrUnfinished is returned when a change is recorded and takes longer
	// than the request could wait. It goes on by itself.
	ErrUnfinished = errors.New("the change is recorded and has not finished yet")
)

type greeting struct {
	PeerID uuid.UUID `json:"peer-id"`
	PoolID uuid.UUID `json:"pool-id"`
	Format int       `json:"format"`
	state.Presence
	// Cluster is the id of the external etcd, or 0 for an embedded one.
	Cluster uint64 `json:"cluster"`
	// Refusal is why the daemon is not lone, or empty.
	Refusal string `json:"refusal,omitempty"`
}

type acceptance struct {
	Membership identity.Membership `json:"membership"`
	Secret     []byte              `json:"secret"`
}

// Addresses says where the other peers find this one.
type Addresses interface {
	Presence() state.Presence
	// PresenceAt is Presence for a pool that reaches this peer at a host.
	PresenceAt(host string) state.Presence
	// JoinNetwork is told the host from which this peer reached one that it invites.
	JoinNetwork(host string) error
	// ForTokens lists the peer addresses that a new machine can try, best first.
	ForTokens() []string
}

// Voters follow the peers that come and go.
type Voters interface {
	// WaitStable returns once they have, or ctx ends.
	WaitStable(ctx context.Context)
}

// Backups are this peer's backups of its pool.
type Backups interface {
	// Retire removes them for good.
	Retire() error
}

// ExternalEtcd is an etcd that the operator runs.
type ExternalEtcd interface {
	ClusterID(ctx context.Context) (uint64, error)
}

// Config is what an Inviter, a Guest and a Remover need.
type Config struct {
	Self      uuid.UUID
	Epoch     store.Epoch
	StateDir  string
	Secret    []byte
	Identity  *identity.File
	Store     *store.Store
	Mesh      *mesh.Mesh
	View      *view.View
	Lifetime  *lifetime.Lifetime
	Addresses Addresses
	Voters    Voters
	Backups   Backups
	// External is nil for the embedded etcd.
	External ExternalEtcd
	Log      logrus.FieldLogger
}

// clusterID returns the id of the external etcd, or 0 if there is none.
func (cfg Config) clusterID(ctx context.Context) (uint64, error) {
	if cfg.External == nil {
		return 0, nil
	}
	return cfg.External.ClusterID(ctx)
}

// poll calls try, retryDelay apart, until it is done or ctx ends, and reports whether it was done.
func poll(ctx context.Context, try func() (done bool)) bool {
	return retry.Backoff{First: retryDelay, Max: retryDelay}.Until(ctx, func() (bool, error) { return try(), nil }) == nil
}
