package membership

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/store"
)

// A join by token is one call, from the new machine to any peer. The pool's
// commit and the new machine's write of its identity are its two steps. Between
// them, the same token repeats it.
const (
	apply  mesh.Procedure[greeting, acceptance] = "apply"
	arrive mesh.Procedure[uuid.UUID, struct{}]  = "arrive"
)

// joinByTokenTimeout is how long a pool that does not answer, or has no quorum, is
// tried again. It may be starting at the same moment.
const joinByTokenTimeout = 20 * time.Second

// ErrOccupied is returned for a daemon that has too much of its own to join a pool.
var ErrOccupied = errors.New("this daemon is not empty and alone")

type acceptance struct {
	Membership identity.Membership `json:"membership"`
	Secret     []byte              `json:"secret"`
}

// Join takes this peer one step into the pool that made a token. In a lone
// daemon it ends the Node and returns ErrMoved; call it again on the next one.
// There it returns nil once this is a working peer. It is safe to repeat after
// any error.
func (n *Node) Join(ctx context.Context, token identity.JoinToken) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.ended, cancel)()

	var err error
	if token.MadeBy(n.cfg.Identity.Get().Authority) {
		err = n.finishJoin(ctx, token)
	} else {
		err = n.beginJoin(ctx, token)
	}
	if cause := context.Cause(n.ended); cause != nil {
		return cause
	}
	return err
}

func (n *Node) beginJoin(ctx context.Context, token identity.JoinToken) error {
	// A new daemon's own store takes a moment to open.
	if err := n.await(ctx, func() bool { return n.store.Quorate() || len(n.cfg.Identity.Get().Contacts) > 1 }); err != nil {
		return fmt.Errorf("this daemon's own store does not answer; see its log: %w", err)
	}
	if err := n.await(ctx, n.changes.TryLock); err != nil {
		return fmt.Errorf("this daemon is busy with a change or an invitation; try again: %w", err)
	}
	accepted, err := n.applyToAny(ctx, token)
	if err == nil {
		// After a crash from here on, the daemon is still lone, with another secret.
		if err = identity.WriteSecret(n.cfg.StateDir, accepted.Secret); err != nil {
			err = fmt.Errorf("write the pool's secret: %w; make that file writable, and join again with the same token", err)
		}
	}
	if err != nil {
		n.changes.Unlock()
		return err
	}
	return n.enter(accepted.Membership)
}

// asApplicant returns the greeting of a daemon that is empty and alone. It waits
// for a store that stalls, which does not make the daemon an occupied one.
func asApplicant(ctx context.Context, describe func(context.Context, struct{}) (greeting, error)) (greeting, error) {
	for {
		self, err := describe(ctx, struct{}{})
		switch {
		case self.Refusal == "":
			return self, err
		case self.Refusal != storeSilent:
			return self, fmt.Errorf("%w: %s", ErrOccupied, self.Refusal)
		case !wake.After(ctx, retryDelay):
			return self, fmt.Errorf("this daemon cannot apply: %s", storeSilent)
		}
	}
}

func (n *Node) applyToAny(ctx context.Context, token identity.JoinToken) (acceptance, error) {
	self, err := asApplicant(ctx, n.answerGreeting)
	if err != nil {
		return acceptance{}, err
	}
	trouble := complaint{log: n.log}
	for deadline := time.Now().Add(joinByTokenTimeout); ; {
		var causes []string
		passing := false
		for _, address := range token.Addresses {
			accepted, err := n.applyAt(ctx, address, token, self)
			switch {
			case errors.Is(err, mesh.ErrWrongSecret):
				causes = append(causes, address+": the daemon there is not of the pool that made the token")
			case errors.Is(err, mesh.ErrUnreachable), errors.Is(err, store.ErrNoQuorum):
				causes, passing = append(causes, address+": "+err.Error()), true
			default:
				return accepted, err
			}
		}
		err := errors.New(strings.Join(causes, "; "))
		if !passing {
			return acceptance{}, fmt.Errorf("%w; make a new token on a peer of the pool", err)
		}
		trouble.note(ctx, "reach the pool", err)
		if time.Now().After(deadline) || !wake.After(ctx, time.Second) {
			return acceptance{}, fmt.Errorf("%w; check that the pool is up and that this machine can reach that port, and join again with the same token", err)
		}
	}
}

func (n *Node) applyAt(ctx context.Context, address string, token identity.JoinToken, self greeting) (acceptance, error) {
	intro, err := n.mesh.IntroduceAsBearer(ctx, address, token.ID, token.Key)
	if err != nil {
		return acceptance{}, err
	}
	defer intro.Close()
	// Of this machine's addresses, that is the one on the pool's network.
	host := intro.LocalHost()
	self.Presence = n.presenceAt(host)
	ctx, cancel := context.WithTimeout(ctx, joinByTokenTimeout)
	defer cancel()
	accepted, err := apply.CallStranger(ctx, intro, self)
	if err == nil && !token.MadeBy(accepted.Membership.Authority) {
		err = mesh.ErrWrongSecret
	}
	accepted.Membership.Host = host
	return accepted, err
}

// finishJoin waits until the other peers can use this one, so that whatever the
// operator types next finds it online.
func (n *Node) finishJoin(ctx context.Context, token identity.JoinToken) error {
	err := n.await(ctx, func() bool { return n.arrived(n.self) })
	if err != nil {
		return fmt.Errorf("%w: the pool accepted this machine, which has not reached the store; it must be able to connect to the voters' peer and etcd ports", ErrUnfinished)
	}
	limited, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	for _, p := range n.store.Snapshot().Peers() {
		// A peer that is away sees this one when it returns.
		_, _ = arrive.Call(limited, n.mesh, p.ID, n.self)
	}
	n.settle(limited)
	if err := n.cfg.Identity.Update(func(id *identity.Identity) { id.JoinedWith = token.ID }); err != nil {
		n.log.WithError(err).Warn("cannot note that the join token is spent")
	}
	return nil
}

func (n *Node) answerArrival(ctx context.Context, peer uuid.UUID) (struct{}, error) {
	return struct{}{}, n.await(ctx, func() bool { return n.arrived(peer) || n.store.CutOff() })
}
