package register

import (
	"context"
	"time"

	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// Bootstrap opens a new pool or a recovered generation in the store, if the identity
// is one that is to. It returns once that is done, or with the error of ctx.
func (r *Registrar) Bootstrap(ctx context.Context) error {
	var logged controller.LogOnce
	return r.cfg.View.Await(ctx, func() bool {
		id := r.cfg.Identity.Get()
		if !id.Founding {
			return true
		}
		if id.MemberID == 0 && !id.External {
			return false
		}
		limited, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		err := r.cfg.Store.Found(limited, func(c *store.Change) { openGeneration(c, id, r.cfg.Addresses.Presence()) })
		if err == nil {
			err = r.cfg.Identity.Update(func(id *identity.Identity) { id.Founding = false })
		}
		if logged.IsNew(err) && ctx.Err() == nil {
			r.cfg.Log.WithError(err).Warn("cannot open the pool's store yet")
		}
		return err == nil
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
