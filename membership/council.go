package membership

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// council describes the store's members from the records and the heartbeats.
// That is enough to report on them, and to see that nothing needs doing.
func (n *Node) council(snap *store.Snapshot, answers bool) quorum.Council {
	if n.outside != nil {
		return n.outside.council(answers)
	}
	statuses, now := n.mesh.Statuses(), time.Now()
	seats := snap.Seats()
	histories := n.pulses.observe(seats, statuses, now)
	target, _ := n.link.current()

	c := quorum.Council{Desired: desiredVoters(snap), Answers: answers}
	for _, seat := range seats {
		peer, known := snap.Peer(seat.PeerID)
		seen := statuses[seat.PeerID]
		verdict := n.cfg.Timing.Judge(histories[seat].Pulse, now)
		ours := seen.Reachable && seen.Member.ID == seat.MemberID
		c.Seats = append(c.Seats, quorum.Seat{
			ID:       seat.PeerID.String(),
			Name:     peer.Name,
			Zone:     peer.FailureDomain(),
			Verdict:  verdict,
			Healthy:  verdict.Status == quorum.Ready && ours && seen.Member.Phase == mesh.Running,
			Learner:  seat.Learner,
			Leader:   answers && statuses[target].Member.Leader == seat.MemberID,
			Leaving:  peer.Leaving,
			Draining: peer.Draining,
			Stray:    !known,
			DataLost: ours && seen.Member.Phase == mesh.Lost,
		})
	}
	for _, peer := range snap.Peers() {
		seen := statuses[peer.ID]
		// A peer that has yet to give up an old seat is a spare all the same:
		// it lets go as soon as it sees the new one.
		if _, seated := snap.Seat(peer.ID); !seated && !peer.Leaving && seen.Reachable && seen.Quorate {
			c.Spares = append(c.Spares, quorum.Spare{ID: peer.ID.String(), Zone: peer.FailureDomain(), Draining: peer.Draining})
		}
	}
	return c
}

func desiredVoters(snap *store.Snapshot) int {
	pool := snap.Pool()
	return quorum.DesiredVoters(pool.Voters, pool.VotersChosen, stayingPeers(snap))
}

func stayingPeers(snap *store.Snapshot) int {
	return len(slices.DeleteFunc(snap.Peers(), func(p state.Peer) bool { return p.Leaving }))
}

// Examine describes the store's members from probes made now, each of which
// tests its member with a read. Every decision rests on such a council, since
// both heartbeats and etcd's own checks take a frozen member for a live one.
// It takes as long as the slowest peer, up to the probes' timeout or ctx.
func (n *Node) Examine(ctx context.Context, snap *store.Snapshot, answers bool) quorum.Council {
	beats := n.mesh.ProbeAll(ctx, true)
	c := n.council(snap, answers)
	if n.outside != nil {
		return c
	}
	for i, s := range c.Seats {
		seat, _ := snap.Seat(uuid.MustParse(s.ID))
		member := beats[seat.PeerID].Member
		c.Seats[i].Healthy = member.Healthy && member.ID == seat.MemberID
	}
	c.Spares = slices.DeleteFunc(c.Spares, func(s quorum.Spare) bool { return !beats[uuid.MustParse(s.ID)].Quorate })
	return c
}

// catchUpTimeout is how long a request waits for a member that has just restarted.
const catchUpTimeout = 3 * time.Second

// ExamineSettled is Examine for a request that one unhealthy member would have
// refused. A daemon serves, and shows as ready, a moment before its member has
// caught up, and that is no failure for an operator to look for.
func (n *Node) ExamineSettled(ctx context.Context, snap *store.Snapshot, answers bool) quorum.Council {
	catchingUp := func(s quorum.Seat) bool {
		seen := n.mesh.Status(uuid.MustParse(s.ID))
		return !s.Healthy && seen.Prompt && seen.Member.Phase != mesh.Lost
	}
	for deadline := time.Now().Add(catchUpTimeout); ; {
		c := n.Examine(ctx, snap, answers)
		if !answers || n.outside != nil || !slices.ContainsFunc(c.Seats, catchingUp) || time.Now().After(deadline) || !wake.After(ctx, retryDelay) {
			return c
		}
	}
}

// Status is the store's health as one peer sees it.
type Status struct {
	Snapshot *store.Snapshot
	Stale    bool
	// Council names its seats by peer id, or by member name if the etcd is
	// an external one.
	Council    quorum.Council
	Conditions []quorum.Condition
}

// Status works with or without quorum.
func (n *Node) Status(ctx context.Context) Status {
	snap, stale := n.store.Read(ctx)
	n.refresh(ctx)
	c := n.council(snap, !stale)
	status := Status{Snapshot: snap, Stale: stale, Council: c, Conditions: []quorum.Condition{c.Ready(), c.AllMembersReady()}}
	if n.backups.scheduled() {
		status.Conditions = append(status.Conditions, n.backups.ofPool().Ready(time.Now()))
	}
	return status
}

// refresh brings the statuses of the peers that answer up to this moment, so
// that all peers give the same status. It does not wait for the others.
func (n *Node) refresh(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
	defer cancel()
	n.mesh.ProbeSome(ctx, false, func(s mesh.PeerStatus) bool { return s.Prompt })
}

// settle waits until the voters are as good as the peers that answer allow.
func (n *Node) settle(ctx context.Context) {
	if n.outside != nil {
		return
	}
	// A store that takes longer still gets there, and its status shows how far.
	_ = n.await(ctx, func() bool {
		c := n.council(n.store.Snapshot(), n.store.Quorate())
		coming := slices.ContainsFunc(c.Seats, func(s quorum.Seat) bool {
			return !s.Healthy && (s.Learner || n.mesh.Status(uuid.MustParse(s.ID)).Reachable)
		})
		return !coming && c.Next().Verb == quorum.Wait
	})
}
