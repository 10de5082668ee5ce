// Package lifetime ends a daemon's time in one generation of one pool, and keeps the
// cause: it has joined, left or followed a recovery, must restart, or has failed.
package lifetime

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/state"
)

var (
	// ErrMoved ends a Lifetime whose identity now names another pool or
	// generation. The daemon goes on with a new one.
	ErrMoved = errors.New("this peer has moved to another pool or generation")
	// ErrRestart ends a Lifetime whose daemon must execute itself again.
	ErrRestart = errors.New("the daemon is restarting")
)

// Lifetime is a daemon's time in one generation of one pool.
type Lifetime struct {
	identity *identity.File
	moving   sync.Once
	ended    context.Context
	end      context.CancelCauseFunc
}

// New returns the Lifetime of the pool and generation that an identity names.
func New(id *identity.File) *Lifetime {
	l := &Lifetime{identity: id}
	l.ended, l.end = context.WithCancelCause(context.Background())
	return l
}

// Context is done once the Lifetime has ended.
func (l *Lifetime) Context() context.Context { return l.ended }

// Cause is why the Lifetime has ended, or nil while it lasts.
func (l *Lifetime) Cause() error { return context.Cause(l.ended) }

// End ends the Lifetime. The first cause stands.
func (l *Lifetime) End(cause error) { l.end(cause) }

// Enter moves a lone peer into a pool.
func (l *Lifetime) Enter(membership identity.Membership) {
	l.move("this peer was added to a pool", func(id *identity.Identity) {
		id.Membership, id.MemberID, id.Founding = membership, 0, false
		// The lone pool's format says nothing of this one's.
		id.Format = state.FirstFormat
	})
}

// FollowGeneration follows the pool into a higher generation, as a client.
func (l *Lifetime) FollowGeneration(generation uint64) {
	l.move("the pool was recovered on another peer", func(id *identity.Identity) {
		id.Generation, id.MemberID, id.Founding = generation, 0, false
	})
}

// Leave makes a removed peer a lone pool. Its disks stay as they are.
func (l *Lifetime) Leave() {
	self := l.identity.Get()
	lone, err := identity.Lone(self.PeerID, self.External)
	if err != nil {
		l.end(err)
		return
	}
	l.move("this peer was removed, and becomes a pool of its own", func(id *identity.Identity) {
		lone.JoinedWith = id.JoinedWith
		*id = lone
	})
}

// move ends the Lifetime even if the identity cannot be written, because the daemon
// must not serve the old pool or generation any longer.
func (l *Lifetime) move(why string, change func(*identity.Identity)) {
	l.moving.Do(func() {
		if err := l.identity.Replace(change); err != nil {
			l.end(fmt.Errorf("%s: %w", why, err))
			return
		}
		l.end(fmt.Errorf("%w: %s", ErrMoved, why))
	})
}
