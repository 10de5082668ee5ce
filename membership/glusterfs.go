package membership

import (
	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
)

// GlusterFS returns what a peer last said of its GlusterFS, which may be nothing.
func (n *Node) GlusterFS(peer uuid.UUID) state.GlusterFS {
	if peer == n.self {
		return n.cfg.GlusterFS
	}
	return n.mesh.Status(peer).GlusterFS
}
