package membership

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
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

const (
	// leaveTimeout is how long a removed peer may take to learn of it.
	leaveTimeout = 10 * time.Second
	// settleTimeout is how long a request waits for the voters to change.
	settleTimeout = 20 * time.Second
)

var (
	// ErrNotLone is returned for a daemon that cannot join as it is.
	ErrNotLone = errors.New("only a lone daemon can join a pool")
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

// Invite adds the lone daemon at a peer address to the pool, with the zone and
// metadata of wanted. It returns once that is a working peer and the voters
// have grown as far as it lets them. It is safe to repeat after any error.
func (n *Node) Invite(ctx context.Context, address string, wanted state.Peer) (state.Peer, error) {
	if _, err := n.store.Sync(ctx); err != nil {
		return state.Peer{}, err
	}
	var id uuid.UUID
	var err error
	for deadline := time.Now().Add(leaveTimeout); ; {
		id, err = n.invite(ctx, address, wanted)
		if !errors.Is(err, errStillLeaving) || time.Now().After(deadline) || !wake.After(ctx, retryDelay) {
			break
		}
	}
	if err != nil {
		return state.Peer{}, err
	}

	limited, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	err = n.await(limited, func() bool { return n.arrived(id) })
	peer, _ := n.store.Snapshot().Peer(id)
	if err != nil {
		return peer, fmt.Errorf("%w: %s accepted, and has not reached the store; it must be able to connect to the voters' peer and etcd ports", ErrUnfinished, address)
	}
	n.settle(limited)
	return peer, nil
}

// arrived reports whether a peer that was admitted is ready for work.
func (n *Node) arrived(id uuid.UUID) bool {
	snap := n.store.Snapshot()
	peer, known := snap.Peer(id)
	_, leased := snap.Lease(id)
	quorate := n.mesh.Status(id).Quorate
	if id == n.self {
		quorate = n.store.Quorate()
	}
	return known && !peer.Joining && leased && quorate && n.Online(id)
}

var errStillLeaving = fmt.Errorf("%w, and it has not yet learned that it was removed from this one", ErrNotLone)

func (n *Node) invite(ctx context.Context, address string, wanted state.Peer) (uuid.UUID, error) {
	intro, err := n.mesh.Introduce(ctx, address)
	if err != nil {
		return uuid.Nil, err
	}
	defer intro.Close()
	calls, cancel := context.WithTimeout(ctx, leaveTimeout)
	defer cancel()
	guest, err := greet.CallStranger(calls, intro, struct{}{})
	if err != nil {
		return uuid.Nil, err
	}
	cluster, err := n.externalCluster(ctx)
	if err != nil {
		return uuid.Nil, err
	}

	wanted.ID, wanted.Admission, wanted.Presence, wanted.Joining = guest.PeerID, uuid.New(), guest.Presence, true
	wanted.PeerAddress = address
	snap, err := n.store.Update(ctx, func(c *store.Change) error { return admit(c, guest, cluster, wanted) })
	if err != nil || guest.PoolID == n.epoch.Pool {
		return guest.PeerID, err
	}
	if err := n.addresses.joinNetwork(intro.LocalHost()); err != nil {
		return guest.PeerID, err
	}

	membership := n.membershipOf(snap, guest.PeerID)
	membership.Host, _, _ = net.SplitHostPort(address)
	_, err = welcome.CallStranger(calls, intro, membership)
	return guest.PeerID, err
}

// admit records a guest as joining. It takes up an invitation that was cut
// short, or that another peer is making now, under the same admission.
func admit(c *store.Change, guest greeting, cluster uint64, wanted state.Peer) error {
	known, ok := c.Peer(guest.PeerID)
	ours := guest.PoolID == c.Pool().ID
	switch {
	case ok && known.Joining && ours:
		return nil
	case ok && !known.Joining && ours:
		return fmt.Errorf("%w as %s", ErrAlreadyPeer, known.Name)
	case ok && !strings.EqualFold(known.Name, guest.Name):
		return fmt.Errorf("%w, and %s has a copy of the state directory of %s; stop its daemon, empty that directory and start it again. If it is the same machine under a new name, remove %[3]s with force",
			ErrAlreadyPeer, guest.Name, known.Name)
	case ok && !known.Joining:
		return fmt.Errorf("%w as %s, but that daemon has since left it; remove the peer with force, then add it", ErrAlreadyPeer, known.Name)
	case ours:
		return errStillLeaving
	case guest.Refusal != "":
		return fmt.Errorf("%w: %s", ErrNotLone, guest.Refusal)
	case guest.Format < c.Format():
		return fmt.Errorf("%w whose format it keeps: the pool has format %d, and %s keeps only format %d; upgrade glusterd2 on %[3]s first",
			ErrNotLone, c.Format(), guest.Name, guest.Format)
	case guest.Cluster != cluster:
		return fmt.Errorf("%w that keeps its records where it does: give both the same noembed and etcdendpoints settings", ErrNotLone)
	case ok:
		wanted.Admission = known.Admission
	}
	// The format may be rising past the guest's.
	c.Keep(state.Pool{})
	c.Put(wanted)
	return nil
}

func (n *Node) answerGreeting(ctx context.Context, _ struct{}) (greeting, error) {
	cluster, err := n.externalCluster(ctx)
	g := greeting{PeerID: n.self, PoolID: n.epoch.Pool, Format: state.Format, Presence: n.Presence(), Cluster: cluster}
	g.Refusal = n.whyNotLone(ctx)
	return g, err
}

// storeSilent is the one refusal that says nothing of what a daemon holds.
const storeSilent = "its own store does not answer; see its log"

func (n *Node) whyNotLone(ctx context.Context) string {
	snap, err := n.store.Sync(ctx)
	switch {
	case len(n.cfg.Identity.Get().Contacts) > 1 && err != nil, err == nil && len(snap.Peers())+len(snap.Joiners()) > 1:
		return "it has other peers; remove it from their pool first"
	case err != nil:
		return storeSilent
	case len(snap.Volumes()) > 0:
		return "it has volumes; delete them and remove its devices first"
	case len(snap.Devices()) > 0:
		return "it has devices; remove them first, and add them again once it has joined"
	}
	return ""
}

func (n *Node) answerWelcome(ctx context.Context, membership identity.Membership) (struct{}, error) {
	if !n.changes.TryLock() {
		return struct{}{}, fmt.Errorf("%w: it is busy with a change or another invitation; try again", ErrNotLone)
	}
	if why := n.whyNotLone(ctx); why != "" {
		n.changes.Unlock()
		return struct{}{}, fmt.Errorf("%w: %s", ErrNotLone, why)
	}
	if err := n.enter(membership); !errors.Is(err, ErrMoved) {
		return struct{}{}, err
	}
	return struct{}{}, nil
}

// BeginChange keeps this peer from joining another pool until done is called.
// It fails if the peer is doing so already.
func (n *Node) BeginChange() (done func(), ok bool) { return n.changes.RUnlock, n.changes.TryRLock() }
