package join

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/membership/lifetime"
	"github.com/bricklayer-storage/bricklayer/state"
)

// Guest takes this daemon, while it is empty and alone, into another pool.
type Guest struct {
	cfg Config
	// changes is shared by requests that change the pool, and taken for
	// good when this peer joins another.
	changes sync.RWMutex
}

// NewGuest returns a Guest, and registers its procedures with the mesh.
func NewGuest(cfg Config) *Guest {
	g := &Guest{cfg: cfg}
	greet.ServeStrangers(cfg.Mesh, g.answerGreeting)
	welcome.ServeStrangers(cfg.Mesh, g.answerWelcome)
	return g
}

// BeginChange keeps this peer from joining another pool until done is called.
// It fails if the peer is doing so already.
func (g *Guest) BeginChange() (done func(), ok bool) { return g.changes.RUnlock, g.changes.TryRLock() }

func (g *Guest) answerGreeting(ctx context.Context, _ struct{}) (greeting, error) {
	cluster, err := g.cfg.clusterID(ctx)
	self := greeting{
		PeerID: g.cfg.Self, PoolID: g.cfg.Epoch.Pool, Format: state.Format, Presence: g.cfg.Addresses.Presence(), Cluster: cluster,
	}
	self.Refusal = g.whyNotLone(ctx)
	return self, err
}

// storeSilent is the one refusal that says nothing of what a daemon holds.
const storeSilent = "its own store does not answer; see its log"

func (g *Guest) whyNotLone(ctx context.Context) string {
	snap, err := g.cfg.Store.Sync(ctx)
	switch {
	case len(g.cfg.Identity.Get().Contacts) > 1 && err != nil, err == nil && len(snap.Peers())+len(snap.Joiners()) > 1:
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

func (g *Guest) answerWelcome(ctx context.Context, membership identity.Membership) (struct{}, error) {
	if !g.changes.TryLock() {
		return struct{}{}, fmt.Errorf("%w: it is busy with a change or another invitation; try again", ErrNotLone)
	}
	if why := g.whyNotLone(ctx); why != "" {
		g.changes.Unlock()
		return struct{}{}, fmt.Errorf("%w: %s", ErrNotLone, why)
	}
	if err := g.enter(membership); !errors.Is(err, lifetime.ErrMoved) {
		return struct{}{}, err
	}
	return struct{}{}, nil
}

// enter moves a lone peer into a pool. It ends the lifetime, and returns the cause.
func (g *Guest) enter(membership identity.Membership) error {
	// They are backups of an empty pool, and could be mistaken for the new one's.
	// They go first, since nothing would remove them after a crash past the move.
	if err := g.cfg.Backups.Retire(); err != nil {
		g.cfg.Log.WithError(err).Warn("cannot remove the lone pool's backups")
	}
	g.cfg.Lifetime.Enter(membership)
	return g.cfg.Lifetime.Cause()
}
