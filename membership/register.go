package membership

import (
	"context"
	"fmt"
	"time"

	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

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
		return p.Admission == id.Admission && p.Presence == n.Presence() && !p.Joining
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
		if err := n.checkDuplicate(ctx, recorded.PeerAddress); err != nil {
			n.end(err)
			return 0, true
		}
		_, err := n.store.Update(ctx, func(c *store.Change) error {
			if p, _ := c.Peer(n.self); !current(c.Snapshot) && !c.Revoked(id.Admission) {
				c.Keep(state.Revocation{Admission: id.Admission})
				c.Put(registered(p, id, n.Presence()))
			}
			return nil
		})
		trouble.note(ctx, "record this peer's addresses", err)
		return time.Second, false
	})
}

// checkDuplicate fails if this peer answers at an address that it has had, from
// another process: then one of the two runs on a copy of the state directory.
func (n *Node) checkDuplicate(ctx context.Context, address string) error {
	if address == "" {
		return nil
	}
	if beat, err := n.mesh.ProbeAt(ctx, n.self, address); err == nil && beat.Run != n.cfg.Run {
		return fmt.Errorf("this peer is already running at %s; stop that daemon, or give this one an empty state directory", address)
	}
	return nil
}
