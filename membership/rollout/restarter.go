package rollout

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/membership/lifetime"
	"github.com/bricklayer-storage/bricklayer/store"
)

// retryDelay spaces the attempts at a restart that has to wait.
const retryDelay = time.Second

// Restarter restarts this daemon when a rollout names it.
type Restarter struct {
	cfg Config
	// retryAt belongs to Run. No attempt begins before it.
	retryAt time.Time
	problem atomic.Value
}

// NewRestarter returns a Restarter that has yet to Run.
func NewRestarter(cfg Config) *Restarter { return &Restarter{cfg: cfg} }

// Problem is why this daemon has not restarted although it was named, or empty.
func (r *Restarter) Problem() string {
	problem, _ := r.problem.Load().(string)
	return problem
}

// Run watches the rollout until ctx ends. It restarts by ending the lifetime with lifetime.ErrRestart.
func (r *Restarter) Run(ctx context.Context) {
	controller.New(controller.Config[controller.Only]{
		Name: "rollout-daemon", Reconcile: r.reconcile, Metrics: r.cfg.Metrics,
		Sources: []controller.Source[controller.Only]{controller.OnChange(r.cfg.Store.PoolChanged, controller.Only{})},
	}).Run(ctx)
}

func (r *Restarter) due(snap *store.Snapshot) bool {
	rollout, _ := snap.Rollout()
	return rollout.Current == r.cfg.Self && rollout.Run == r.cfg.Run
}

func (r *Restarter) reconcile(ctx context.Context, _ controller.Only) (controller.Result, error) {
	if snap := r.cfg.Store.Snapshot(); !r.due(snap) || Paused(snap) || r.cfg.Lifetime.Cause() != nil {
		return controller.Result{}, nil
	}
	if wait := time.Until(r.retryAt); wait > 0 {
		return controller.Result{After: wait}, nil
	}
	err := r.begin(ctx)
	if errors.Is(err, ErrNotDue) {
		r.problem.Store("")
		return controller.Result{}, nil
	}
	if err != nil {
		r.problem.Store(err.Error())
		r.retryAt = time.Now().Add(retryDelay)
		return controller.Result{After: retryDelay}, err
	}
	r.problem.Store("")
	r.cfg.Lifetime.End(fmt.Errorf("%w: it is this peer's turn in a rollout", lifetime.ErrRestart))
	return controller.Result{}, nil
}

// begin checks the guard once more, since the peer may hear late that it was
// named, and it does not give up a daemon that works for one that would not start.
func (r *Restarter) begin(ctx context.Context) error {
	snap, err := r.cfg.Store.Sync(ctx)
	if err != nil {
		return err
	}
	if err := r.cfg.CheckRestart(ctx); err != nil {
		return err
	}
	if err := r.cfg.mayRestart(r.cfg.Voters.Examine(ctx, snap, true)); err != nil {
		return err
	}
	return BeginRestart(ctx, r.cfg.Store, r.due)
}
