// Package pending finalizes the creates and expansions that their daemons abandoned.
package pending

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

const (
	// lookInterval spaces the looks at the creators of pending volumes. A creator
	// can fall silent with no change in the store.
	lookInterval = 500 * time.Millisecond
	// silentCreatorTimeout is how long a create is left to a creator that does not
	// answer this daemon but still has its lease. The fault may be on this side.
	silentCreatorTimeout = 5 * time.Second
)

// Config is what a Finalizer needs.
type Config struct {
	// Self is this daemon's peer.
	Self    uuid.UUID
	Store   *store.Store
	Peers   transaction.Peers
	Metrics *controller.Metrics
	Log     logrus.FieldLogger
}

// Finalizer watches the pending volumes and the expansions. It knows the first by the
// volume's id, and the second by their own.
type Finalizer struct {
	cfg Config

	mu   sync.Mutex
	seen map[uuid.UUID]pendingVolume
	// held has those that a request on this daemon is seeing through.
	held map[uuid.UUID]bool
}

// pendingVolume is a volume that is pending or has an expansion, and when this daemon
// first saw its present record.
type pendingVolume struct {
	volume state.Volume
	since  time.Time
}

// New returns a Finalizer that has yet to Run.
func New(cfg Config) *Finalizer {
	return &Finalizer{cfg: cfg, seen: map[uuid.UUID]pendingVolume{}, held: map[uuid.UUID]bool{}}
}

// Hold leaves a create or an expansion to the caller until it calls release. It must
// come before the commit.
func (f *Finalizer) Hold(id uuid.UUID) (release func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.held[id] = true
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.held, id)
	}
}

// Run returns when ctx ends. It does no work while nothing is pending.
func (f *Finalizer) Run(ctx context.Context) {
	controller.New(controller.Config[uuid.UUID]{
		Name: "abandoned", Reconcile: f.reconcile, Sources: []controller.Source[uuid.UUID]{f.watch},
		// Each run may wait for a peer that hangs, while requests wait for each volume.
		Limits: controller.AtMost(math.MaxInt), Metrics: f.cfg.Metrics,
	}).Run(ctx)
}

// workOf identifies a volume's expansion or, if it has none, its create.
func workOf(v state.Volume) (id, creator uuid.UUID) {
	if e := v.Expansion; e != nil {
		return e.ID, e.Creator
	}
	return v.ID, v.Creator
}

func (f *Finalizer) watch(ctx context.Context, c *controller.Controller[uuid.UUID]) {
	controller.Watch(ctx, f.cfg.Store, func(_ *store.Snapshot, events []store.Event) {
		for _, id := range f.note(events) {
			c.WakeAfter(id, controller.Background, lookInterval)
		}
	})
}

// note returns the creates and expansions that are under way among the changed records.
func (f *Finalizer) note(events []store.Event) (underWay []uuid.UUID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, event := range events {
		if v, ok := event.Old.(state.Volume); ok {
			id, _ := workOf(v)
			delete(f.seen, id)
		}
		if v, ok := event.New.(state.Volume); ok && (v.Pending || v.Expansion != nil) {
			id, _ := workOf(v)
			f.seen[id] = pendingVolume{volume: v, since: time.Now()}
			underWay = append(underWay, id)
		}
	}
	return underWay
}

func (f *Finalizer) reconcile(ctx context.Context, id uuid.UUID) (controller.Result, error) {
	f.mu.Lock()
	seen, underWay := f.seen[id]
	held := f.held[id]
	f.mu.Unlock()
	if !underWay {
		return controller.Result{}, nil
	}
	again := controller.Result{After: lookInterval}
	if held || !f.cfg.Store.Quorate() || !mayTakeOver(f.creatorOf(seen.volume), time.Since(seen.since)) {
		return again, nil
	}
	return again, f.takeOver(ctx, seen.volume)
}

// creator is what is known of the daemon that took the request.
type creator struct{ self, online, leased bool }

func (f *Finalizer) creatorOf(v state.Volume) creator {
	_, peer := workOf(v)
	_, leased := f.cfg.Store.Snapshot().Lease(peer)
	return creator{self: peer == f.cfg.Self, online: f.cfg.Peers.Online(peer), leased: leased}
}

// mayTakeOver need not be right about the creator. A second daemon waits for
// the same bricks by the same rule, and only one of them decides.
func mayTakeOver(c creator, age time.Duration) bool {
	gone := !c.online && (!c.leased || age > silentCreatorTimeout)
	return c.self || gone || age > transaction.AnswerTimeout
}

// takeOver leaves the volume pending if it fails. It logs its own errors.
func (f *Finalizer) takeOver(ctx context.Context, v state.Volume) error {
	log := f.cfg.Log.WithField("volume", v.Name)
	snap, err := f.cfg.Store.Sync(ctx)
	if err != nil {
		log.WithError(err).Debug("cannot look at an abandoned create yet")
		return err
	}
	now, _ := snap.Volume(v.Name)
	finalize, what, made := transaction.Finalize, "create", now
	switch {
	case now.ID == v.ID && v.Expansion != nil && now.Expansion != nil && now.Expansion.ID == v.Expansion.ID:
		finalize, what, made = transaction.FinalizeExpansion, "expansion", now.Joining()
	case now.ID != v.ID || !now.Pending:
		return nil
	}
	outcome, err := finalize(ctx, f.cfg.Store, f.cfg.Peers, v, snap.Revision, time.Now().Add(transaction.WorkTimeout))
	switch {
	case err != nil:
		log.WithError(err).Warnf("cannot settle an abandoned %s yet", what)
	case outcome.Accepted:
		log.Infof("accepted an abandoned %s", what)
	default:
		log.Warnf("undid an abandoned %s: %s", what, health.Causes(outcome.Snapshot, made, outcome.Answers, transaction.Ready(now)))
	}
	return err
}
