// Package voters observes the store's members, and carries out the changes to them
// that package quorum decides on.
package voters

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/internal/retry"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/membership/view"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/store"
)

// logInterval is the longest wait between looks at the members.
const logInterval = 500 * time.Millisecond

// Link names the voter that this peer's etcd client talks to.
type Link interface {
	Voter() uuid.UUID
}

// ExternalEtcd describes the members of an etcd that the operator runs.
type ExternalEtcd interface {
	Cluster(answers bool) quorum.Cluster
}

// ObserverConfig is what an Observer needs.
type ObserverConfig struct {
	Timing quorum.Timing
	Store  *store.Store
	Mesh   *mesh.Mesh
	View   *view.View
	Link   Link
	// External is nil for the embedded etcd.
	External ExternalEtcd
	Metrics  *controller.Metrics
	Log      logrus.FieldLogger
}

// Observer describes the store's members as this peer sees them, with or without
// quorum. Its methods are told by answers whether the store does.
type Observer struct {
	cfg      ObserverConfig
	liveness liveness
}

// NewObserver returns an Observer that has yet to Run.
func NewObserver(cfg ObserverConfig) *Observer { return &Observer{cfg: cfg} }

// Run looks at the members until ctx ends, and logs what changes. Every peer does
// so, and a new leader then knows how long each has been away.
func (o *Observer) Run(ctx context.Context) {
	logger := statusLogger{log: o.cfg.Log}
	controller.New(controller.Config[controller.Only]{
		Name: "voter-status", Sources: o.cfg.View.Sources(), Metrics: o.cfg.Metrics,
		Reconcile: func(context.Context, controller.Only) (controller.Result, error) {
			logger.update(o.Cluster(o.cfg.Store.Snapshot(), o.cfg.Store.Quorate()), o.cfg.Store.CutOff())
			return controller.Result{After: wake.UntilBeat(logInterval)}, nil
		},
	}).Run(ctx)
}

// Cluster describes the store's members from the records and the heartbeats.
// That is enough to report on them, and to see that nothing needs doing.
func (o *Observer) Cluster(snap *store.Snapshot, answers bool) quorum.Cluster {
	if o.cfg.External != nil {
		return o.cfg.External.Cluster(answers)
	}
	statuses, now := o.cfg.Mesh.Statuses(), time.Now()
	seats := snap.Seats()
	histories := o.liveness.observe(seats, statuses, now)
	target := o.cfg.Link.Voter()

	c := quorum.Cluster{Desired: desiredVoters(snap), Answers: answers}
	for _, seat := range seats {
		peer, known := snap.Peer(seat.PeerID)
		seen := statuses[seat.PeerID]
		verdict := o.cfg.Timing.Judge(histories[seat].live, now)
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

// Examine describes the store's members from probes made now, each of which
// tests its member with a read. Every decision rests on such a description, since
// both heartbeats and etcd's own checks take a frozen member for a live one.
// It takes as long as the slowest peer, up to the probes' timeout or ctx.
func (o *Observer) Examine(ctx context.Context, snap *store.Snapshot, answers bool) quorum.Cluster {
	beats := o.cfg.Mesh.ProbeAll(ctx, true)
	c := o.Cluster(snap, answers)
	if o.cfg.External != nil {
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

const (
	// catchUpTimeout is how long a request waits for a member that has just restarted.
	catchUpTimeout = 3 * time.Second
	// catchUpInterval spaces its looks meanwhile.
	catchUpInterval = 200 * time.Millisecond
)

// ExamineCaughtUp is Examine for a request that one unhealthy member would have
// refused. A daemon serves, and shows as ready, a moment before its member has
// caught up, and that is no failure for an operator to look for.
func (o *Observer) ExamineCaughtUp(ctx context.Context, snap *store.Snapshot, answers bool) quorum.Cluster {
	catchingUp := func(s quorum.Seat) bool {
		seen := o.cfg.Mesh.Status(uuid.MustParse(s.ID))
		return !s.Healthy && seen.Prompt && seen.Member.Phase != mesh.Lost
	}
	var c quorum.Cluster
	deadline := time.Now().Add(catchUpTimeout)
	// At the end of ctx, the last look stands.
	_ = retry.Backoff{First: catchUpInterval, Max: catchUpInterval}.Until(ctx, func() (bool, error) {
		c = o.Examine(ctx, snap, answers)
		return !answers || o.cfg.External != nil || !slices.ContainsFunc(c.Seats, catchingUp) || time.Now().After(deadline), nil
	})
	return c
}

// Refresh brings the statuses of the peers that answer up to this moment, so
// that all peers give the same status. It does not wait for the others.
func (o *Observer) Refresh(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
	defer cancel()
	o.cfg.Mesh.ProbeSome(ctx, false, func(s mesh.PeerStatus) bool { return s.Prompt })
}

// WaitStable waits until the voters are as good as the peers that answer allow.
func (o *Observer) WaitStable(ctx context.Context) {
	if o.cfg.External != nil {
		return
	}
	// A store that takes longer still gets there, and its status shows how far.
	_ = o.cfg.View.Await(ctx, func() bool {
		c := o.Cluster(o.cfg.Store.Snapshot(), o.cfg.Store.Quorate())
		coming := slices.ContainsFunc(c.Seats, func(s quorum.Seat) bool {
			return !s.Healthy && (s.Learner || o.cfg.Mesh.Status(uuid.MustParse(s.ID)).Reachable)
		})
		return !coming && c.Next().Verb == quorum.Wait
	})
}
