package glusterd

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/bricklayer-storage/bricklayer/membership"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/membership/join"
	"github.com/bricklayer-storage/bricklayer/membership/lifetime"
)

// errJoin begins the message of a join that failed.
var errJoin = errors.New("cannot join the pool")

// currentNode lets work that outlasts a session follow the daemon from one Node
// to the next. Its zero value has none yet.
type currentNode struct {
	mu      sync.Mutex
	node    *membership.Node
	changed chan struct{}
}

func (s *currentNode) set(node *membership.Node) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed != nil {
		close(s.changed)
	}
	s.node, s.changed = node, nil
}

// after waits for a Node other than last.
func (s *currentNode) after(ctx context.Context, last *membership.Node) (*membership.Node, error) {
	for {
		s.mu.Lock()
		if s.changed == nil {
			s.changed = make(chan struct{})
		}
		node, changed := s.node, s.changed
		s.mu.Unlock()
		if node != last {
			return node, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// join returns once this is a working peer of the token's pool, and says so in
// a sentence.
func (d *daemon) join(ctx context.Context, token identity.JoinToken) (string, error) {
	var node *membership.Node
	err := lifetime.ErrMoved
	for errors.Is(err, lifetime.ErrMoved) {
		if node, err = d.serving.after(ctx, node); err == nil {
			err = node.Guest().Join(ctx, token)
		}
	}
	if err != nil {
		return "", err
	}
	snap := node.Store().Snapshot()
	self, _ := snap.Peer(node.Self())
	d.log.WithField("pool", snap.Pool().ID).WithField("token-id", token.ID).Info("joined the pool")
	return fmt.Sprintf("This machine is in the pool as %s, at %s. Peers in all: %d.", self.Name, self.PeerAddress, len(snap.Peers())), nil
}

// joinAtStart carries out the setting "join", which may have been left in a unit
// or a Compose file. It fails only for a daemon that is empty and alone, since
// any other has a pool to serve.
func (d *daemon) joinAtStart(ctx context.Context, id identity.Identity) error {
	token := d.cfg.Join
	if token == nil || token.ID == id.JoinedWith {
		return nil
	}
	_, err := d.join(ctx, *token)
	switch {
	case err == nil, ctx.Err() != nil, errors.Is(err, lifetime.ErrRestart):
		return nil
	case errors.Is(err, join.ErrOccupied):
		d.log.WithError(err).Error("ignoring the join token, which is another pool's")
		return nil
	}
	return fmt.Errorf("%w: %w", errJoin, err)
}
