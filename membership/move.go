package membership

import (
	"context"
	"fmt"

	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/state"
)

// enter moves a lone peer into a pool. It ends the Node, and returns the cause.
func (n *Node) enter(membership identity.Membership) error {
	// They are backups of an empty pool, and could be mistaken for the new one's.
	// They go first, since nothing would remove them after a crash past the move.
	if err := n.backups.dir.Retire(); err != nil {
		n.log.WithError(err).Warn("cannot remove the lone pool's backups")
	}
	n.move("this peer was added to a pool", func(id *identity.Identity) {
		id.Membership, id.MemberID, id.Founding = membership, 0, false
		// The lone pool's format says nothing of this one's.
		id.Format = state.FirstFormat
	})
	return context.Cause(n.ended)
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
