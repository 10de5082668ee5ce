package membership

import (
	"context"
	"time"

	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// found opens a new pool or a recovered generation in the store.
func (n *Node) found(ctx context.Context) error {
	trouble := complaint{log: n.log}
	return n.await(ctx, func() bool {
		id := n.cfg.Identity.Get()
		if !id.Founding {
			return true
		}
		if id.MemberID == 0 && !id.External {
			return false
		}
		limited, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		err := n.store.Found(limited, func(c *store.Change) { openGeneration(c, id, n.Presence()) })
		if err == nil {
			err = n.cfg.Identity.Update(func(id *identity.Identity) { id.Founding = false })
		}
		return !trouble.note(ctx, "open the pool's store", err)
	})
}

// openGeneration makes the records say that this peer is the sole voter. The
// wanted number of voters stays, so a recovered pool grows back by itself.
func openGeneration(c *store.Change, id identity.Identity, presence state.Presence) {
	pool := c.Pool()
	if pool.Format == 0 {
		pool = state.Pool{Format: state.Format, ID: id.PoolID, Voters: 1}
	}
	pool.Generation = id.Generation
	c.Put(pool)

	self, _ := c.Peer(id.PeerID)
	self.Leaving = false
	c.Put(registered(self, id, presence))
	for _, seat := range c.Seats() {
		c.Delete(seat)
	}
	if !id.External {
		c.Put(state.Seat{PeerID: id.PeerID, MemberID: id.MemberID})
	}
	if rollout, ok := c.Rollout(); ok {
		c.Delete(rollout)
	}
}
