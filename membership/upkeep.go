package membership

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/google/uuid"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
)

const defragment mesh.Procedure[struct{}, struct{}] = "defragment"

const (
	// historyKept is how many revisions a lagging watch can catch up on.
	// One that lags further loads all records again.
	historyKept = 1000
	// A database of this size is defragmented once this share of it is waste.
	defragmentSize    = 100 << 20
	defragmentPercent = 45
)

// space is all that a decision about the store's size depends on.
type space struct {
	quota int64
	// full is set while the quota alarm is raised.
	full                bool
	revision, compacted int64
	// mayDisrupt is set if the store can spare a member for a moment.
	mayDisrupt bool
	// members holds those that answer.
	members map[uuid.UUID]mesh.Member
	// defragmented holds the revision at which each was last defragmented.
	defragmented map[uuid.UUID]int64
}

// chore is one step of upkeep. At most one field is set.
type chore struct {
	compactTo  int64
	defragment uuid.UUID
	disarm     bool
}

// next works towards room in the order that etcd needs: compact, defragment
// one member at a time, and only then lift the alarm. With the alarm raised
// the store is down already, so defragmenting is a repair and is not guarded.
func (s space) next() chore {
	tight, roomy := s.full, len(s.members) > 0
	for _, m := range s.members {
		tight = tight || m.InUse > s.quota/2
		roomy = roomy && m.Size < s.quota-s.quota/20
	}
	switch {
	case tight && s.compacted < s.revision:
		return chore{compactTo: s.revision}
	case s.revision-s.compacted >= 2*historyKept:
		return chore{compactTo: s.revision - historyKept}
	}
	for id, m := range s.members {
		wasteful := m.Size >= min(defragmentSize, s.quota/2) && (m.Size-m.InUse)*100 >= m.Size*defragmentPercent
		if s.defragmented[id] != s.revision && (s.full || (wasteful && s.mayDisrupt)) {
			return chore{defragment: id}
		}
	}
	return chore{disarm: s.full && roomy}
}

// noteCompaction also makes every member due again, since a compaction frees
// pages and leaves the revision as it is.
func (s *space) noteCompaction(revision int64) {
	s.compacted = revision
	clear(s.defragmented)
}

// upkeep keeps the store within its quota, on the leader.
func (n *Node) upkeep(ctx context.Context) error {
	trouble := complaint{log: n.log}
	s := space{quota: n.cfg.Quota, defragmented: map[uuid.UUID]int64{}}
	const pause = 500 * time.Millisecond
	for delay := pause; wake.After(ctx, delay); {
		worked, err := n.doChore(ctx, &s)
		switch failed := trouble.note(ctx, "make room in the store", err); {
		case worked && !failed && s.full:
			// Under the alarm nothing is written, so go on.
			delay = 0
		case worked || failed:
			// Or a busy store would be compacted without pause.
			delay = pause
		default:
			delay = wake.UntilBeat(pause)
		}
	}
	return nil
}

// doChore reports whether it went on to compact or to defragment.
func (n *Node) doChore(ctx context.Context, s *space) (bool, error) {
	// This must not wait for the records: a store that was recovered with its
	// alarm raised cannot open its generation until the alarm is lifted.
	server := n.member.leading()
	if server == nil {
		return false, nil
	}
	snap, alarms := n.store.Snapshot(), server.FullMembers()
	s.full, s.revision, s.members = len(alarms) > 0, server.Revision(), map[uuid.UUID]mesh.Member{}
	for id, seen := range n.mesh.Statuses() {
		if !seen.Reachable || seen.Member.Phase != mesh.Running {
			continue
		}
		// A size from before a defragmentation would pass for a lack of room.
		if !s.full || n.mesh.Answers(ctx, id) {
			s.members[id] = n.mesh.Status(id).Member
		}
	}
	s.mayDisrupt = n.council(snap, n.store.Quorate()).MayDisrupt() == nil

	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var err error
	switch c := s.next(); {
	case c.compactTo != 0:
		if _, err = n.client.Compact(ctx, c.compactTo, clientv3.WithCompactPhysical()); err == nil || errors.Is(err, rpctypes.ErrCompacted) {
			s.noteCompaction(c.compactTo)
			err = nil
		}
		return true, err
	case c.defragment != uuid.Nil:
		if !s.full && n.Examine(ctx, snap, true).MayDisrupt() != nil {
			return false, nil
		}
		// Under the alarm the revision stands still, so a failure that counted
		// as done would never be made up for.
		if _, err = defragment.Call(ctx, n.mesh, c.defragment, struct{}{}); err == nil {
			s.defragmented[c.defragment] = s.revision
		}
		n.mesh.Probe(ctx, c.defragment, false)
		return true, err
	case c.disarm:
		for _, member := range alarms {
			_, disarmErr := n.client.AlarmDisarm(ctx, &clientv3.AlarmMember{MemberID: member, Alarm: pb.AlarmType_NOSPACE})
			err = errors.Join(err, disarmErr)
		}
		if err == nil {
			// The next alarm may come at this same revision.
			clear(s.defragmented)
			n.log.Warn("the store reached its quota; compacted it and lifted the alarm")
		}
	case s.full:
		err = errors.New("its records alone fill the quota; restart the voters one by one with a higher --store-quota")
	}
	return false, err
}

func (n *Node) answerDefragment(ctx context.Context, _ struct{}) (struct{}, error) {
	server := n.member.running()
	if server == nil {
		return struct{}{}, net.ErrClosed
	}
	// The member must have applied the compaction that this follows.
	if err := server.Examine(ctx, examineTimeout); err != nil {
		return struct{}{}, err
	}
	n.log.Info("defragmenting this peer's copy of the store")
	return struct{}{}, server.Defragment(ctx)
}
