package peer

import (
	"net/http"

	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// remove marks a peer as leaving. The leader moves its vote and drops it.
func (p *Plugin) remove(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	force, err := rest.Flag(r, "force")
	if err != nil {
		return err
	}
	snap, err := p.store.Sync(ctx)
	if err != nil {
		return err
	}
	peer, err := named(snap, r)
	if err != nil {
		return err
	}
	if peer.ID == p.node.Self() {
		return rest.Invalid("a peer cannot remove itself; send the request to another peer")
	}

	// A peer that died a moment ago still counts as online, so ask it now.
	alive := make(chan bool, 1)
	go func() { alive <- p.node.Mesh().Answers(ctx, peer.ID) }()
	facts := departure{force: force, cluster: p.node.Voters().ExamineCaughtUp(ctx, snap, true)}
	facts.alive = <-alive
	if err := ctx.Err(); err != nil {
		return err
	}

	_, err = p.store.Update(ctx, func(c *store.Change) error {
		peer, err := named(c.Snapshot, r)
		if err != nil || peer.Leaving {
			return err
		}
		if err := facts.check(c.Snapshot, peer); err != nil {
			return err
		}
		peer.Leaving = true
		c.Put(peer)
		c.KeepDevicesOf(peer.ID)
		c.KeepBricksOf(peer.ID)
		// Two peers that remove each other must not both succeed.
		c.KeepPeers()
		if self, _ := c.Peer(p.node.Self()); self.Leaving {
			return rest.Errorf(http.StatusConflict, "this peer is leaving the pool itself; send the request to another peer")
		}
		return nil
	})
	if err == nil {
		err = p.node.Remover().AwaitRemoval(ctx, peer.ID)
	}
	if err != nil {
		return err
	}
	if facts.alive {
		p.node.Remover().AwaitLone(ctx, peer.PeerAddress)
	}
	return rest.Reply(w, http.StatusNoContent, nil)
}

// departure holds the live facts on which a removal is judged.
type departure struct {
	force, alive bool
	cluster      quorum.Cluster
}

// check lets force give up only a peer that does not answer.
func (d departure) check(snap *store.Snapshot, peer state.Peer) error {
	if !d.alive && d.force {
		return nil
	}
	bricks := len(snap.BricksOf(peer.ID))
	switch {
	case bricks > 0 && d.alive:
		return rest.Errorf(http.StatusForbidden, "peer %s holds %d bricks; move them with a drain, or delete their volumes first",
			peer.Name, bricks)
	case bricks > 0:
		return rest.Errorf(http.StatusForbidden, "peer %s is offline and holds %d bricks; "+
			"start it or, if it is gone for good, remove it with force", peer.Name, bricks)
	case !d.alive:
		return rest.Errorf(http.StatusConflict, "peer %s is offline; start it or, if it is gone for good, remove it with force", peer.Name)
	case len(snap.RemovalsOf(peer.ID)) > 0:
		return rest.Errorf(http.StatusConflict, "peer %s has yet to remove the storage of deleted bricks; its devices show why", peer.Name)
	}
	if err := d.cluster.MayRemove(peer.ID.String()); err != nil {
		return rest.Errorf(http.StatusConflict, "peer %s cannot leave now: %v", peer.Name, err)
	}
	return nil
}
