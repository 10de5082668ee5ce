package join

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/store"
)

// joinByTokenTimeout is how long a pool that does not answer, or has no quorum, is
// tried again. It may be starting at the same moment.
const joinByTokenTimeout = 20 * time.Second

// Join takes this peer one step into the pool that made a token. In a lone
// daemon it ends the lifetime and returns lifetime.ErrMoved; call it again in the next
// one. There it returns nil once this is a working peer. It is safe to repeat after
// any error.
func (g *Guest) Join(ctx context.Context, token identity.JoinToken) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(g.cfg.Lifetime.Context(), cancel)()

	var err error
	if token.MadeBy(g.cfg.Identity.Get().Authority) {
		err = g.finishJoin(ctx, token)
	} else {
		err = g.beginJoin(ctx, token)
	}
	if cause := g.cfg.Lifetime.Cause(); cause != nil {
		return cause
	}
	return err
}

func (g *Guest) beginJoin(ctx context.Context, token identity.JoinToken) error {
	// A new daemon's own store takes a moment to open.
	if err := g.cfg.View.Await(ctx, func() bool { return g.cfg.Store.Quorate() || len(g.cfg.Identity.Get().Contacts) > 1 }); err != nil {
		return fmt.Errorf("this daemon's own store does not answer; see its log: %w", err)
	}
	if err := g.cfg.View.Await(ctx, g.changes.TryLock); err != nil {
		return fmt.Errorf("this daemon is busy with a change or an invitation; try again: %w", err)
	}
	accepted, err := g.presentToken(ctx, token)
	if err == nil {
		// After a crash from here on, the daemon is still lone, with another secret.
		if err = identity.WriteSecret(g.cfg.StateDir, accepted.Secret); err != nil {
			err = fmt.Errorf("write the pool's secret: %w; make that file writable, and join again with the same token", err)
		}
	}
	if err != nil {
		g.changes.Unlock()
		return err
	}
	return g.enter(accepted.Membership)
}

// loneGreeting returns the greeting of a daemon that is empty and alone. It waits
// for a store that stalls, which does not make the daemon an occupied one.
func loneGreeting(ctx context.Context, describe func(context.Context, struct{}) (greeting, error)) (greeting, error) {
	var self greeting
	var err error
	answered := poll(ctx, func() bool {
		self, err = describe(ctx, struct{}{})
		return self.Refusal != storeSilent
	})
	switch {
	case !answered:
		return self, fmt.Errorf("this daemon cannot apply: %s", storeSilent)
	case self.Refusal != "":
		return self, fmt.Errorf("%w: %s", ErrOccupied, self.Refusal)
	}
	return self, err
}

func (g *Guest) presentToken(ctx context.Context, token identity.JoinToken) (acceptance, error) {
	self, err := loneGreeting(ctx, g.answerGreeting)
	if err != nil {
		return acceptance{}, err
	}
	var logged controller.LogOnce
	for deadline := time.Now().Add(joinByTokenTimeout); ; {
		var causes []string
		passing := false
		for _, address := range token.Addresses {
			accepted, err := g.presentTokenAt(ctx, address, token, self)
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
		if logged.IsNew(err) && ctx.Err() == nil {
			g.cfg.Log.WithError(err).Warn("cannot reach the pool yet")
		}
		if time.Now().After(deadline) || !wake.After(ctx, time.Second) {
			return acceptance{}, fmt.Errorf("%w; check that the pool is up and that this machine can reach that port, "+
				"and join again with the same token", err)
		}
	}
}

func (g *Guest) presentTokenAt(ctx context.Context, address string, token identity.JoinToken, self greeting) (acceptance, error) {
	intro, err := g.cfg.Mesh.IntroduceAsBearer(ctx, address, token.ID, token.Key)
	if err != nil {
		return acceptance{}, err
	}
	defer intro.Close()
	// Of this machine's addresses, that is the one on the pool's network.
	host := intro.LocalHost()
	self.Presence = g.cfg.Addresses.PresenceAt(host)
	ctx, cancel := context.WithTimeout(ctx, joinByTokenTimeout)
	defer cancel()
	accepted, err := joinByToken.CallStranger(ctx, intro, self)
	if err == nil && !token.MadeBy(accepted.Membership.Authority) {
		err = mesh.ErrWrongSecret
	}
	accepted.Membership.Host = host
	return accepted, err
}

// finishJoin waits until the other peers can use this one, so that whatever the
// operator types next finds it online.
func (g *Guest) finishJoin(ctx context.Context, token identity.JoinToken) error {
	err := g.cfg.View.Await(ctx, func() bool { return g.cfg.View.Working(g.cfg.Self) })
	if err != nil {
		return fmt.Errorf("%w: the pool accepted this machine, which has not reached the store; "+
			"it must be able to connect to the voters' peer and etcd ports", ErrUnfinished)
	}
	limited, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	for _, p := range g.cfg.Store.Snapshot().Peers() {
		// A peer that is away sees this one when it returns.
		_, _ = arrive.Call(limited, g.cfg.Mesh, p.ID, g.cfg.Self)
	}
	g.cfg.Voters.WaitStable(limited)
	if err := g.cfg.Identity.Update(func(id *identity.Identity) { id.JoinedWith = token.ID }); err != nil {
		g.cfg.Log.WithError(err).Warn("cannot note that the join token is spent")
	}
	return nil
}
