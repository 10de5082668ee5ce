package membership

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/state"
)

// steward does the pool's own housekeeping, on one peer at a time. All its
// progress is in the store, so any peer can take over at any step.
type steward struct {
	*Node
	trouble complaint
	// shunned holds the peers that failed as learners, and when.
	shunned map[uuid.UUID]time.Time
	// invited holds when each invitation that is still open was first seen.
	invited map[uuid.UUID]time.Time
}

// IsLeader reports whether this peer does the housekeeping now: the leader does
// or, with an external etcd, the first peer that is online. For a moment two
// peers may think so, so what they do must be guarded by what they read.
func (n *Node) IsLeader() bool {
	if !n.store.Quorate() {
		return false
	}
	if n.outside == nil {
		return n.member.leading() != nil
	}
	peers := n.store.Snapshot().Peers()
	first := slices.IndexFunc(peers, func(p state.Peer) bool { return !p.Leaving && n.Online(p.ID) })
	return first >= 0 && peers[first].ID == n.self
}

func (n *Node) steward(ctx context.Context) error {
	s := &steward{Node: n, trouble: complaint{log: n.log}, shunned: map[uuid.UUID]time.Time{}, invited: map[uuid.UUID]time.Time{}}
	told := bulletin{log: n.log}
	return n.each(ctx, func() (time.Duration, bool) {
		// Every peer watches the members, so that a new leader knows how
		// long each has been away.
		told.post(n.council(n.store.Snapshot(), n.store.Quorate()), n.store.CutOff())
		if n.IsLeader() && s.pass(ctx) {
			return retryDelay / 4, false
		}
		return 500 * time.Millisecond, false
	})
}

// pass reports whether there may be more to do at once. A duty that fails or
// has to wait holds back none of the others.
func (s *steward) pass(ctx context.Context) (busy bool) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	failed := false
	for _, duty := range []struct {
		what string
		do   func(context.Context) (bool, error)
	}{
		{"raise the number of voters", s.raiseVoters},
		{"change the store's members", s.changeVoters},
		{"drop a peer", s.dropPeers},
		{"raise the pool's format", s.raiseFormat},
		{"go on with the rollout", s.driveRollout},
	} {
		acted, err := duty.do(ctx)
		busy = busy || acted
		if err != nil && !failed {
			failed = s.trouble.note(ctx, duty.what, err)
		}
	}
	if failed {
		wake.After(ctx, retryDelay)
	} else {
		s.trouble.note(ctx, "", nil)
	}
	return busy || failed
}
