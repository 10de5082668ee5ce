package voters

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/bricklayer-storage/bricklayer/internal/crash"
	"github.com/bricklayer-storage/bricklayer/membership/embedded"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// learnerRetryDelay is how long a peer that failed as a learner is passed over.
const learnerRetryDelay = 15 * time.Second

// Member is this peer's etcd member. Each method returns its server, or nil if that
// does not lead or run.
type Member interface {
	Leading() *embedded.Server
	Running() *embedded.Server
}

// ChangerConfig is what a Changer needs.
type ChangerConfig struct {
	// External is set if the etcd is the operator's, whose members are left alone.
	External bool
	Client   *clientv3.Client
	Store    *store.Store
	Mesh     *mesh.Mesh
	Member   Member
	Observer *Observer
	Log      logrus.FieldLogger
}

// Changer moves the store's members towards the wanted number of healthy voters.
type Changer struct {
	cfg ChangerConfig
	// failedLearners holds the peers that failed as learners, and when. It belongs to Step.
	failedLearners map[uuid.UUID]time.Time
}

// NewChanger returns a Changer.
func NewChanger(cfg ChangerConfig) *Changer {
	return &Changer{cfg: cfg, failedLearners: map[uuid.UUID]time.Time{}}
}

// Step makes at most one change, if this peer's member leads, and reports whether there
// may be more to do. The heartbeats only say whether to look closer. Calls must not overlap.
func (ch *Changer) Step(ctx context.Context) (bool, error) {
	server := ch.cfg.Member.Leading()
	if server == nil {
		return false, nil
	}
	snap := ch.cfg.Store.Snapshot()
	if seat, ok := outdatedSeat(snap, server.Members()); ok {
		return true, ch.putSeat(ctx, seat)
	}
	if ch.compare(ch.cfg.Observer.Cluster(snap, true), snap, server).Next().Verb == quorum.Wait {
		return false, nil
	}

	snap, err := ch.cfg.Store.Sync(ctx)
	if err != nil {
		return false, err
	}
	cluster := ch.compare(ch.cfg.Observer.Examine(ctx, snap, true), snap, server)
	if restsOnOneProbe(cluster) {
		cluster = ch.compare(ch.cfg.Observer.Examine(ctx, snap, true), snap, server)
	}
	step := cluster.Next()
	if _, outdated := outdatedSeat(snap, server.Members()); outdated || step.ID == "" || ch.cfg.Member.Leading() == nil {
		return true, nil
	}
	if rollout, _ := snap.Rollout(); overlapsRestart(step, cluster, rollout, ch.cfg.Mesh.Status(rollout.Current)) {
		return false, nil
	}
	return true, ch.apply(ctx, step, snap, cluster)
}

// overlapsRestart reports whether a step would remove a healthy voter while another,
// which still looks healthy, is about to restart in a rollout.
func overlapsRestart(step quorum.Step, c quorum.Cluster, r state.Rollout, current mesh.PeerStatus) bool {
	votes := func(id string) bool {
		return slices.ContainsFunc(c.Seats, func(s quorum.Seat) bool { return s.ID == id && s.Healthy && !s.Learner })
	}
	restarting := current.Run == r.Run && current.RestartProblem == "" && votes(r.Current.String())
	return restarting && step.Verb == quorum.Remove && step.ID != r.Current.String() && votes(step.ID)
}

// freeAddress takes an address from a member that is no longer there, as after
// two peers have swapped theirs. etcd lets no two members have the same.
func (ch *Changer) freeAddress(ctx context.Context, url string) error {
	server := ch.cfg.Member.Running()
	if server == nil {
		return embedded.ErrStopped
	}
	for _, m := range server.Members() {
		if m.URL == url {
			_, err := ch.cfg.Client.MemberUpdate(ctx, m.ID, []string{embedded.URL(fmt.Sprintf("%x.invalid:2380", m.ID))})
			return err
		}
	}
	return nil
}

// restsOnOneProbe reports whether the next step takes a voter for failed that
// its heartbeats show as ready. It may only have been slow, and would then lose
// its seat before its successor had one.
func restsOnOneProbe(c quorum.Cluster) bool {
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

// compare corrects a cluster, which comes from the records, by etcd's own
// member list. A member with no record is named by its id in hexadecimal.
func (ch *Changer) compare(c quorum.Cluster, snap *store.Snapshot, server *embedded.Server) quorum.Cluster {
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
		seat.Moved = ch.cfg.Mesh.Status(id).Reachable && members[i].URL != embedded.URL(peer.EtcdPeerAddress)
		c.Seats = append(c.Seats, seat)
		members = slices.Delete(members, i, i+1)
	}
	for _, m := range members {
		c.Seats = append(c.Seats, quorum.Seat{ID: strconv.FormatUint(m.ID, 16), Learner: m.Learner, Leader: m.ID == server.ID(), Stray: true})
	}
	c.Spares = slices.DeleteFunc(c.Spares, func(spare quorum.Spare) bool {
		return time.Since(ch.failedLearners[uuid.MustParse(spare.ID)]) < learnerRetryDelay
	})
	return c
}

// apply changes etcd's list first and the record second. A crash between the
// two leaves a stray member or a vacated record, which the next pass tidies.
func (ch *Changer) apply(ctx context.Context, step quorum.Step, snap *store.Snapshot, cluster quorum.Cluster) (err error) {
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
	log := ch.cfg.Log.WithField("step", step.Verb).WithTime(time.Now())

	switch step.Verb {
	case quorum.AddLearner:
		var added *clientv3.MemberAddResponse
		added, err = ch.cfg.Client.MemberAddAsLearner(ctx, urls)
		if err == nil {
			crash.Point("added a learner")
			seat = state.Seat{PeerID: peerID, MemberID: added.Member.ID, Learner: true}
			err = ch.putSeat(ctx, seat)
		} else if errors.Is(err, rpctypes.ErrPeerURLExist) {
			ch.failedLearners[peerID] = time.Now()
		}
	case quorum.Promote:
		if _, err = ch.cfg.Client.MemberPromote(ctx, seat.MemberID); err == nil {
			crash.Point("promoted a learner")
			seat.Learner = false
			err = ch.putSeat(ctx, seat)
		}
	case quorum.UpdateAddress:
		if err = ch.freeAddress(ctx, urls[0]); err == nil {
			_, err = ch.cfg.Client.MemberUpdate(ctx, seat.MemberID, urls)
		}
	case quorum.HandOver:
		// The hand-over can end the connection that asked for it.
		_, err = ch.cfg.Client.MoveLeader(ctx, seat.MemberID)
		if ch.cfg.Member.Leading() == nil {
			err = nil
		}
	case quorum.Remove:
		if slices.ContainsFunc(cluster.Seats, func(c quorum.Seat) bool { return c.ID == step.ID && c.Learner && !c.Healthy }) {
			ch.failedLearners[peerID] = time.Now()
		}
		if _, err = ch.cfg.Client.MemberRemove(ctx, seat.MemberID); err == nil {
			crash.Point("removed a member")
			err = ch.dropSeat(ctx, seat)
		}
	case quorum.DropRecord:
		err = ch.dropSeat(ctx, seat)
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w", step.Verb, peer.Name, err)
	}
	log.WithField("peer", peer.Name).WithField("member", strconv.FormatUint(seat.MemberID, 16)).
		WithField("why", step.Why).Info("changed the store's members")
	return nil
}

func (ch *Changer) putSeat(ctx context.Context, seat state.Seat) error {
	_, err := ch.cfg.Store.Update(ctx, func(c *store.Change) error {
		if old, ok := c.Seat(seat.PeerID); !ok || old.MemberID == seat.MemberID {
			c.Put(seat)
		}
		return nil
	})
	return err
}

func (ch *Changer) dropSeat(ctx context.Context, seat state.Seat) error {
	_, err := ch.cfg.Store.Update(ctx, func(c *store.Change) error {
		if old, ok := c.Seat(seat.PeerID); ok && old.MemberID == seat.MemberID {
			c.Delete(old)
		}
		return nil
	})
	return err
}
