package membership

import "github.com/google/uuid"

// HasQuorum reports whether another peer answers probes, and says that it
// reaches the store. This peer needs no quorum to tell.
func (n *Node) HasQuorum(peer uuid.UUID) bool {
	seen := n.mesh.Status(peer)
	return seen.Reachable && seen.Quorate
}
