package membership

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// Status is the store's health as one peer sees it.
type Status struct {
	Snapshot *store.Snapshot
	Stale    bool
	// Cluster names its seats by peer id, or by member name if the etcd is
	// an external one.
	Cluster    quorum.Cluster
	Conditions []quorum.Condition
}

// Status works with or without quorum.
func (n *Node) Status(ctx context.Context) Status {
	snap, stale := n.store.Read(ctx)
	n.observer.Refresh(ctx)
	c := n.observer.Cluster(snap, !stale)
	status := Status{Snapshot: snap, Stale: stale, Cluster: c, Conditions: []quorum.Condition{c.Ready(), c.AllMembersReady()}}
	if n.backups.Scheduled() {
		status.Conditions = append(status.Conditions, n.backups.OfPool().Ready(time.Now()))
	}
	return status
}

// LeaderName names the peer that leads as far as this one knows, or returns "".
func (n *Node) LeaderName(snap *store.Snapshot) string {
	if n.cfg.External != nil {
		return n.leader.FirstOnline(snap).Name
	}
	for _, seat := range n.observer.Cluster(snap, n.store.Quorate()).Seats {
		if seat.Leader {
			return seat.Name
		}
	}
	return ""
}

// GlusterFS returns what a peer last said of its GlusterFS, which may be nothing.
func (n *Node) GlusterFS(peer uuid.UUID) state.GlusterFS {
	if peer == n.self {
		return n.cfg.GlusterFS
	}
	return n.mesh.Status(peer).GlusterFS
}

// heartbeat gathers what the parts have to tell the other peers.
func (n *Node) heartbeat(ctx context.Context, examine bool) mesh.Heartbeat {
	beat := mesh.Heartbeat{
		PeerID:     n.self,
		Run:        n.cfg.Run,
		Generation: n.epoch.Generation,
		Presence:   n.Presence(),
		GlusterFS:  n.cfg.GlusterFS,
		Quorate:    n.store.Quorate(),
		CutOff:     n.store.CutOff(),
		Member:     n.member.Describe(ctx, examine),
	}
	beat.Backup, beat.BackupFailure = n.backups.Latest()
	beat.RestartProblem = n.restarter.Problem()
	return beat
}
