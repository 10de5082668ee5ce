package membership

import (
	"context"
	"time"

	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/store"
)

// raiseFormat raises the pool's format once every peer keeps a higher one.
func (s *steward) raiseFormat(ctx context.Context) (bool, error) {
	if !store.NewChange(s.store.Snapshot()).RaiseFormat() {
		return false, nil
	}
	_, err := s.store.Update(ctx, func(c *store.Change) error {
		c.RaiseFormat()
		return nil
	})
	return true, err
}

// followFormat keeps the pool's format in the identity file. An older glusterd2
// reads that first, and so refuses to start, to pass a rollout's check or to
// recover before it has touched the store or a brick.
func (n *Node) followFormat(ctx context.Context) error {
	trouble := complaint{log: n.log}
	return n.each(ctx, func() (time.Duration, bool) {
		if !n.store.Quorate() || n.ended.Err() != nil {
			return time.Minute, false
		}
		if format := n.store.Snapshot().Format(); format != n.cfg.Identity.Get().Format {
			err := n.cfg.Identity.Update(func(id *identity.Identity) { id.Format = format })
			if !trouble.note(ctx, "save the pool's format", err) {
				n.log.WithField("format", format).Info("this peer follows the pool's format")
			}
		}
		return time.Minute, false
	})
}
