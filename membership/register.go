package membership

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/google/uuid"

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
		err := n.store.Found(limited, func(c *store.Change) { openGeneration(c, id, n.cfg.Presence) })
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

func registered(p state.Peer, id identity.Identity, presence state.Presence) state.Peer {
	p.ID, p.Admission, p.Presence, p.Joining = id.PeerID, id.Admission, presence, false
	return p
}

// register keeps this peer's own record true. A peer with no record and no
// revocation joined after the backup that the store was restored from.
func (n *Node) register(ctx context.Context) error {
	trouble := complaint{log: n.log}
	id := n.cfg.Identity.Get()
	current := func(snap *store.Snapshot) bool {
		p, _ := snap.Peer(n.self)
		return p.Admission == id.Admission && p.Presence == n.cfg.Presence && !p.Joining
	}
	return n.each(ctx, func() (time.Duration, bool) {
		snap := n.store.Snapshot()
		if snap.Revoked(id.Admission) {
			n.leave()
			return time.Second, n.ended.Err() != nil
		}
		if current(snap) || !n.store.Quorate() {
			return time.Minute, false
		}
		recorded, _ := snap.Peer(n.self)
		if err := n.checkTwin(ctx, recorded.PeerAddress); err != nil {
			n.end(err)
			return 0, true
		}
		_, err := n.store.Update(ctx, func(c *store.Change) error {
			if p, _ := c.Peer(n.self); !current(c.Snapshot) && !c.Revoked(id.Admission) {
				c.Keep(state.Revocation{Admission: id.Admission})
				c.Put(registered(p, id, n.cfg.Presence))
			}
			return nil
		})
		trouble.note(ctx, "record this peer's addresses", err)
		return time.Second, false
	})
}

// checkTwin fails if this peer still answers at an earlier address, from
// another process: then one of the two runs on a copy of the state directory.
func (n *Node) checkTwin(ctx context.Context, address string) error {
	if address == "" || address == n.cfg.Presence.PeerAddress {
		return nil
	}
	if beat, err := n.mesh.ProbeAt(ctx, n.self, address); err == nil && beat.Run != n.cfg.Run {
		return fmt.Errorf("this peer is already running at %s; stop that daemon, or give this one an empty state directory", address)
	}
	return nil
}

// keepContacts points the probes at the recorded peers, and keeps their
// addresses in the identity for a start with nothing else to go by.
func (n *Node) keepContacts(ctx context.Context) error {
	trouble := complaint{log: n.log}
	quorate := false
	return n.each(ctx, func() (time.Duration, bool) {
		if now := n.store.Quorate(); now != quorate {
			quorate = now
			n.mesh.Announce()
		}
		if !quorate {
			return time.Minute, false
		}
		addresses := n.setContacts(n.store.Snapshot(), true)
		if !maps.Equal(addresses, n.cfg.Identity.Get().Contacts) && n.ended.Err() == nil {
			trouble.note(ctx, "save the peers' addresses", n.cfg.Identity.Update(func(id *identity.Identity) { id.Contacts = addresses }))
		}
		return time.Minute, false
	})
}

func (n *Node) setContacts(snap *store.Snapshot, fresh bool) map[uuid.UUID]string {
	addresses := contactsIn(append(snap.Peers(), snap.Joiners()...))
	if !fresh {
		maps.Copy(addresses, n.cfg.Identity.Get().Contacts)
	}
	addresses[n.self] = n.cfg.Presence.PeerAddress
	n.mesh.SetContacts(addresses, fresh)
	return addresses
}

func contactsIn(peers []state.Peer) map[uuid.UUID]string {
	addresses := map[uuid.UUID]string{}
	for _, p := range peers {
		addresses[p.ID] = p.PeerAddress
	}
	return addresses
}

// yield follows the pool into a higher generation, as a client.
func (n *Node) yield(generation uint64) {
	n.move("the pool was recovered on another peer", func(id *identity.Identity) {
		id.Generation, id.MemberID, id.Founding = generation, 0, false
	})
}

// leave makes a removed peer a lone pool. Its disks stay as they are.
func (n *Node) leave() {
	lone, err := identity.Lone(n.self, n.outside != nil)
	if err != nil {
		n.end(err)
		return
	}
	n.move("this peer was removed, and becomes a pool of its own", func(id *identity.Identity) {
		lone.JoinedWith = id.JoinedWith
		*id = lone
	})
}

// move ends the Node even if the identity cannot be written, because it must
// not serve the old pool or generation any longer.
func (n *Node) move(why string, change func(*identity.Identity)) {
	n.moving.Do(func() {
		if err := n.cfg.Identity.Replace(change); err != nil {
			n.end(fmt.Errorf("%s: %w", why, err))
			return
		}
		n.end(fmt.Errorf("%w: %s", ErrMoved, why))
	})
}
