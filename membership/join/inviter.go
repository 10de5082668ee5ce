package join

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// Inviter adds daemons to this peer's pool, by invitation or by token.
type Inviter struct {
	cfg Config
}

// NewInviter returns an Inviter, and registers its procedures with the mesh.
func NewInviter(cfg Config) *Inviter {
	in := &Inviter{cfg: cfg}
	joinByToken.ServeBearers(cfg.Mesh, cfg.Identity.Get().Authority.JoinKey, in.answerApplication)
	arrive.Serve(cfg.Mesh, in.answerArrival)
	return in
}

// Invite adds the lone daemon at a peer address to the pool, with the zone and
// metadata of wanted. It returns once that is a working peer and the voters
// have grown as far as it lets them. It is safe to repeat after any error.
func (in *Inviter) Invite(ctx context.Context, address string, wanted state.Peer) (state.Peer, error) {
	if _, err := in.cfg.Store.Sync(ctx); err != nil {
		return state.Peer{}, err
	}
	var id uuid.UUID
	var err error
	deadline := time.Now().Add(leaveTimeout)
	poll(ctx, func() bool {
		id, err = in.invite(ctx, address, wanted)
		return !errors.Is(err, errStillLeaving) || time.Now().After(deadline)
	})
	if err != nil {
		return state.Peer{}, err
	}

	limited, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	err = in.cfg.View.Await(limited, func() bool { return in.cfg.View.Working(id) })
	peer, _ := in.cfg.Store.Snapshot().Peer(id)
	if err != nil {
		return peer, fmt.Errorf("%w: %s accepted, and has not reached the store; it must be able to connect to the voters' peer and etcd ports",
			ErrUnfinished, address)
	}
	in.cfg.Voters.WaitStable(limited)
	return peer, nil
}

var errStillLeaving = fmt.Errorf("%w, and it has not yet learned that it was removed from this one", ErrNotLone)

func (in *Inviter) invite(ctx context.Context, address string, wanted state.Peer) (uuid.UUID, error) {
	intro, err := in.cfg.Mesh.Introduce(ctx, address)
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
	cluster, err := in.cfg.clusterID(ctx)
	if err != nil {
		return uuid.Nil, err
	}

	wanted.ID, wanted.Admission, wanted.Presence, wanted.Joining = guest.PeerID, uuid.New(), guest.Presence, true
	wanted.PeerAddress = address
	snap, err := in.cfg.Store.Update(ctx, func(c *store.Change) error { return addPeer(c, guest, cluster, wanted) })
	if err != nil || guest.PoolID == in.cfg.Epoch.Pool {
		return guest.PeerID, err
	}
	if err := in.cfg.Addresses.JoinNetwork(intro.LocalHost()); err != nil {
		return guest.PeerID, err
	}

	membership := in.membershipOf(snap, guest.PeerID)
	membership.Host, _, _ = net.SplitHostPort(address)
	_, err = welcome.CallStranger(calls, intro, membership)
	return guest.PeerID, err
}

// addPeer records a guest as joining. It takes up an invitation that was cut
// short, or that another peer is making now, under the same admission.
func addPeer(c *store.Change, guest greeting, cluster uint64, wanted state.Peer) error {
	known, ok := c.Peer(guest.PeerID)
	ours := guest.PoolID == c.Pool().ID
	switch {
	case ok && known.Joining && ours:
		return nil
	case ok && !known.Joining && ours:
		return fmt.Errorf("%w as %s", ErrAlreadyPeer, known.Name)
	case ok && !strings.EqualFold(known.Name, guest.Name):
		return fmt.Errorf("%w, and %s has a copy of the state directory of %s; stop its daemon, empty that directory and start it again. "+
			"If it is the same machine under a new name, remove %[3]s with force",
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

// membershipOf is what the pool hands to a peer that it has recorded as joining.
func (in *Inviter) membershipOf(snap *store.Snapshot, peer uuid.UUID) identity.Membership {
	invited, _ := snap.Peer(peer)
	contacts := identity.ContactsOf(snap.Peers())
	contacts[in.cfg.Self] = in.cfg.Addresses.Presence().PeerAddress
	return identity.Membership{
		PoolID:     in.cfg.Epoch.Pool,
		Generation: in.cfg.Epoch.Generation,
		Admission:  invited.Admission,
		Authority:  in.cfg.Identity.Get().Authority,
		Contacts:   contacts,
	}
}

func (in *Inviter) answerArrival(ctx context.Context, peer uuid.UUID) (struct{}, error) {
	return struct{}{}, in.cfg.View.Await(ctx, func() bool { return in.cfg.View.Working(peer) || in.cfg.Store.CutOff() })
}
