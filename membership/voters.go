package membership

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/bricklayer-storage/bricklayer/internal/crash"
	"github.com/bricklayer-storage/bricklayer/membership/embedded"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// shunTime is how long a peer that failed as a learner is passed over.
const shunTime = 15 * time.Second

// ErrRefused is returned for a request that the pool, as it is, cannot grant.
var ErrRefused = errors.New("refused")

func refuse(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

type refusal string

func (r refusal) Error() string      { return string(r) }
func (refusal) Is(target error) bool { return target == ErrRefused }

// SetVoters records the wanted number of voters, and waits a while for it.
func (n *Node) SetVoters(ctx context.Context, count int) error {
	if n.outside != nil {
		return errExternal
	}
	_, err := n.store.Update(ctx, func(c *store.Change) error {
		if peers := stayingPeers(c.Snapshot); peers < count {
			return refuse("%d voters need %d peers, and the pool has %d; add peers first", count, count, peers)
		}
		if pool := c.Pool(); pool.Voters != count || !pool.VotersChosen {
			pool.Voters, pool.VotersChosen = count, true
			c.Put(pool)
		}
		return nil
	})
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, settleTimeout)
		defer cancel()
		n.settle(ctx)
	}
	return err
}

// raiseVoters records that the pool has had three peers, so that the wanted
// number stays when one of them leaves.
func (s *steward) raiseVoters(ctx context.Context) (bool, error) {
	if snap := s.store.Snapshot(); s.outside != nil || desiredVoters(snap) == snap.Pool().Voters {
		return false, nil
	}
	_, err := s.store.Update(ctx, func(c *store.Change) error {
		pool := c.Pool()
		pool.Voters = desiredVoters(c.Snapshot)
		c.Put(pool)
		return nil
	})
	return true, err
}

// changeVoters takes one step. The heartbeats only say whether to look closer.
func (s *steward) changeVoters(ctx context.Context) (bool, error) {
	server := s.member.leading()
	if server == nil {
		return false, nil
	}
	snap := s.store.Snapshot()
	if seat, ok := outdatedSeat(snap, server.Members()); ok {
		return true, s.putSeat(ctx, seat)
	}
	if s.compare(s.council(snap, true), snap, server).Next().Verb == quorum.Wait {
		return false, nil
	}

	snap, err := s.store.Sync(ctx)
	if err != nil {
		return false, err
	}
	council := s.compare(s.Examine(ctx, snap, true), snap, server)
	if restsOnOneProbe(council) {
		council = s.compare(s.Examine(ctx, snap, true), snap, server)
	}
	step := council.Next()
	if _, outdated := outdatedSeat(snap, server.Members()); outdated || step.ID == "" || s.member.leading() == nil {
		return true, nil
	}
	if rollout, _ := snap.Rollout(); crossesTurn(step, council, rollout, s.mesh.Status(rollout.Current)) {
		return false, nil
	}
	return true, s.take(ctx, step, snap, council)
}

// crossesTurn reports whether a step would remove a healthy voter while another,
// which still looks healthy, is about to restart in a rollout.
func crossesTurn(step quorum.Step, c quorum.Council, r state.Rollout, current mesh.PeerStatus) bool {
	votes := func(id string) bool {
		return slices.ContainsFunc(c.Seats, func(s quorum.Seat) bool { return s.ID == id && s.Healthy && !s.Learner })
	}
	restarting := current.Run == r.Run && current.RestartProblem == "" && votes(r.Current.String())
	return restarting && step.Verb == quorum.Remove && step.ID != r.Current.String() && votes(step.ID)
}

// freeAddress takes an address from a member that is no longer there, as after
// two peers have swapped theirs. etcd lets no two members have the same.
func (s *steward) freeAddress(ctx context.Context, url string) error {
	server := s.member.running()
	if server == nil {
		return errStopped
	}
	for _, m := range server.Members() {
		if m.URL == url {
			_, err := s.client.MemberUpdate(ctx, m.ID, []string{embedded.URL(fmt.Sprintf("%x.invalid:2380", m.ID))})
			return err
		}
	}
	return nil
}

// restsOnOneProbe reports whether the next step takes a voter for failed that
// its heartbeats show as ready. It may only have been slow, and would then lose
// its seat before its successor had one.
func restsOnOneProbe(c quorum.Council) bool {
	step := c.Next()
	return step.Verb == quorum.Remove && slices.ContainsFunc(c.Seats, func(s quorum.Seat) bool {
		return s.ID == step.ID && !s.Learner && !s.Healthy && s.Status == quorum.Ready
	})
}

// outdatedSeat finds a record that missed its member's promotion.
func outdatedSeat(snap *store.Snapshot, members []embedded.Member) (state.Seat, bool) {
	for _, seat := range snap.Seats() {
		i := slices.IndexFunc(members, func(m embedded.Member) bool { return m.ID == seat.MemberID })
		if i >= 0 && seat.Learner && !members[i].Learner {
			seat.Learner = false
			return seat, true
		}
	}
	return state.Seat{}, false
}

// compare corrects a council, which comes from the records, by etcd's own
// member list. A member with no record is named by its id in hexadecimal.
func (s *steward) compare(c quorum.Council, snap *store.Snapshot, server *embedded.Server) quorum.Council {
	members := server.Members()
	recorded := c.Seats
	c.Seats = nil
	for _, seat := range recorded {
		id := uuid.MustParse(seat.ID)
		record, _ := snap.Seat(id)
		i := slices.IndexFunc(members, func(m embedded.Member) bool { return m.ID == record.MemberID })
		if i < 0 {
			c.Vacated = append(c.Vacated, seat.ID)
			continue
		}
		peer, _ := snap.Peer(id)
		seat.Learner, seat.Leader = members[i].Learner, members[i].ID == server.ID()
		seat.Moved = s.mesh.Status(id).Reachable && members[i].URL != embedded.URL(peer.EtcdPeerAddress)
		c.Seats = append(c.Seats, seat)
		members = slices.Delete(members, i, i+1)
	}
	for _, m := range members {
		c.Seats = append(c.Seats, quorum.Seat{ID: strconv.FormatUint(m.ID, 16), Learner: m.Learner, Leader: m.ID == server.ID(), Stray: true})
	}
	c.Spares = slices.DeleteFunc(c.Spares, func(spare quorum.Spare) bool {
		return time.Since(s.shunned[uuid.MustParse(spare.ID)]) < shunTime
	})
	return c
}

// take changes etcd's list first and the record second. A crash between the
// two leaves a stray member or a vacated record, which the next pass tidies.
func (s *steward) take(ctx context.Context, step quorum.Step, snap *store.Snapshot, council quorum.Council) (err error) {
	peerID, notPeer := uuid.Parse(step.ID)
	peer, _ := snap.Peer(peerID)
	seat, _ := snap.Seat(peerID)
	if notPeer != nil {
		if seat.MemberID, err = strconv.ParseUint(step.ID, 16, 64); err != nil {
			return err
		}
	}
	urls := []string{embedded.URL(peer.EtcdPeerAddress)}
	// A step is logged with the time at which it began. A new leader can finish
	// the next one before the old leader learns that its own has worked.
	log := s.log.WithField("step", step.Verb).WithTime(time.Now())

	switch step.Verb {
	case quorum.AddLearner:
		added, addErr := s.client.MemberAddAsLearner(ctx, urls)
		if err = addErr; err == nil {
			crash.Point("added a learner")
			seat = state.Seat{PeerID: peerID, MemberID: added.Member.ID, Learner: true}
			err = s.putSeat(ctx, seat)
		} else if errors.Is(err, rpctypes.ErrPeerURLExist) {
			s.shunned[peerID] = time.Now()
		}
	case quorum.Promote:
		if _, err = s.client.MemberPromote(ctx, seat.MemberID); err == nil {
			crash.Point("promoted a learner")
			seat.Learner = false
			err = s.putSeat(ctx, seat)
		}
	case quorum.UpdateAddress:
		if err = s.freeAddress(ctx, urls[0]); err == nil {
			_, err = s.client.MemberUpdate(ctx, seat.MemberID, urls)
		}
	case quorum.HandOver:
		// The hand-over can end the connection that asked for it.
		if _, err = s.client.MoveLeader(ctx, seat.MemberID); s.member.leading() == nil {
			err = nil
		}
	case quorum.Remove:
		if slices.ContainsFunc(council.Seats, func(c quorum.Seat) bool { return c.ID == step.ID && c.Learner && !c.Healthy }) {
			s.shunned[peerID] = time.Now()
		}
		if _, err = s.client.MemberRemove(ctx, seat.MemberID); err == nil {
			crash.Point("removed a member")
			err = s.dropSeat(ctx, seat)
		}
	case quorum.DropRecord:
		err = s.dropSeat(ctx, seat)
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w", step.Verb, peer.Name, err)
	}
	log.WithField("peer", peer.Name).WithField("member", strconv.FormatUint(seat.MemberID, 16)).
		WithField("why", step.Why).Info("changed the store's members")
	return nil
}

func (s *steward) putSeat(ctx context.Context, seat state.Seat) error {
	_, err := s.store.Update(ctx, func(c *store.Change) error {
		if old, ok := c.Seat(seat.PeerID); !ok || old.MemberID == seat.MemberID {
			c.Put(seat)
		}
		return nil
	})
	return err
}

func (s *steward) dropSeat(ctx context.Context, seat state.Seat) error {
	_, err := s.store.Update(ctx, func(c *store.Change) error {
		if old, ok := c.Seat(seat.PeerID); ok && old.MemberID == seat.MemberID {
			c.Delete(old)
		}
		return nil
	})
	return err
}
