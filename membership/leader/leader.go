// Package leader says which peer leads the pool, and takes the leader's steps there,
// one after the other.
package leader

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/membership/embedded"
	"github.com/bricklayer-storage/bricklayer/membership/view"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

const (
	// passTimeout bounds one pass through all the steps.
	passTimeout = 10 * time.Second
	// The next pass follows within busyInterval if a step acted or failed, and
	// otherwise within idleInterval: the graces run out with no event.
	busyInterval = 50 * time.Millisecond
	idleInterval = 500 * time.Millisecond
	// failureDelay follows a pass in which a step failed, whatever changes meanwhile.
	failureDelay = 200 * time.Millisecond
)

// Step is one of the leader's duties. All its progress is in the store, so any peer
// can take over at any time.
type Step struct {
	// What completes the sentence "cannot ... yet".
	What string
	// Do reports whether there may be more to do at once.
	Do func(context.Context) (acted bool, err error)
}

// Member is this peer's etcd member.
type Member interface {
	// Leading returns the member's server if it leads, or nil.
	Leading() *embedded.Server
}

// Config is what a Loop needs.
type Config struct {
	Self uuid.UUID
	// External is set if the etcd is the operator's.
	External bool
	Store    *store.Store
	View     *view.View
	Member   Member
	// Steps are taken in this order, and never two at once.
	Steps   []Step
	Metrics *controller.Metrics
	Log     logrus.FieldLogger
}

// Loop takes the leader's steps. They share one controller with one key, so that no
// change of the voters overlaps another, the removal of a peer or a step of a rollout.
type Loop struct {
	cfg    Config
	logged controller.LogOnce
}

// New returns a Loop that has yet to Run.
func New(cfg Config) *Loop { return &Loop{cfg: cfg} }

// IsLeader reports whether this peer leads the pool now: the store's leader does
// or, with an external etcd, the first peer that is online. For a moment two
// peers may think so, so what they do must be guarded by what they read.
func (l *Loop) IsLeader() bool {
	if !l.cfg.Store.Quorate() {
		return false
	}
	if !l.cfg.External {
		return l.cfg.Member.Leading() != nil
	}
	return l.FirstOnline(l.cfg.Store.Snapshot()).ID == l.cfg.Self
}

// FirstOnline is the peer that leads with an external etcd. It is zero if none is online.
func (l *Loop) FirstOnline(snap *store.Snapshot) state.Peer {
	for _, peer := range snap.Peers() {
		if !peer.Leaving && l.cfg.View.Online(peer.ID) {
			return peer
		}
	}
	return state.Peer{}
}

// Run takes the steps whenever this peer leads, until ctx ends.
func (l *Loop) Run(ctx context.Context) {
	controller.New(controller.Config[controller.Only]{
		Name: "leader", Reconcile: l.reconcile, Runs: l.IsLeader, Sources: l.cfg.View.Sources(), Metrics: l.cfg.Metrics,
	}).Run(ctx)
}

// reconcile tries each step once. One that fails or has to wait holds back none of the others.
func (l *Loop) reconcile(ctx context.Context, _ controller.Only) (controller.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	var failure error
	interval := idleInterval
	for _, step := range l.cfg.Steps {
		acted, err := step.Do(ctx)
		if acted || err != nil {
			interval = busyInterval
		}
		if err == nil || failure != nil {
			continue
		}
		failure = fmt.Errorf("%s: %w", step.What, err)
		if ctx.Err() == nil && l.logged.IsNew(failure) {
			l.cfg.Log.WithError(err).Warn("cannot " + step.What + " yet")
		}
	}
	if failure != nil {
		wake.After(ctx, failureDelay)
	} else {
		l.logged = controller.LogOnce{}
	}
	return controller.Result{After: wake.UntilBeat(interval)}, failure
}
