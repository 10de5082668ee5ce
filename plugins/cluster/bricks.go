package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/internal/retry"
	"github.com/bricklayer-storage/bricklayer/membership/rollout"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

const (
	// healPoll spaces the looks at volumes that have yet to heal.
	healPoll = time.Second
	// surveyLimit leaves time to read long heal backlogs.
	surveyLimit = time.Minute
)

// BrickRestarterConfig is what a BrickRestarter needs.
type BrickRestarterConfig struct {
	Self uuid.UUID
	// Run is new at each start of the daemon.
	Run   uuid.UUID
	Store *store.Store
	Peers transaction.Peers
	// Restart returns once every GlusterFS process of this peer is younger
	// than its daemon.
	Restart func(context.Context) error
	Metrics *controller.Metrics
}

// BrickRestarter is the second half of a peer's restart in a rollout with bricks.
// Once its daemon is back, the peer restarts its GlusterFS processes, at a
// moment when every volume can do without them.
type BrickRestarter struct {
	cfg BrickRestarterConfig
	// retryAt is the end of the pause after a restart that was held. Recording why
	// changes the rollout, which must not bring the next look forward.
	retryAt time.Time
}

// NewBrickRestarter returns a BrickRestarter that has yet to Run.
func NewBrickRestarter(cfg BrickRestarterConfig) *BrickRestarter { return &BrickRestarter{cfg: cfg} }

// Run watches the rollout until ctx ends. A restart that a crash cut short is
// made again from its start.
func (b *BrickRestarter) Run(ctx context.Context) {
	controller.New(controller.Config[controller.Only]{
		Name: "rollout-bricks", Reconcile: b.reconcile, Metrics: b.cfg.Metrics,
		Sources: []controller.Source[controller.Only]{controller.OnChange(b.cfg.Store.PoolChanged, controller.Only{})},
	}).Run(ctx)
}

func (b *BrickRestarter) reconcile(ctx context.Context, _ controller.Only) (controller.Result, error) {
	if snap := b.cfg.Store.Snapshot(); !b.due(snap) || rollout.Paused(snap) {
		return controller.Result{}, nil
	}
	if wait := time.Until(b.retryAt); wait > 0 {
		return controller.Result{After: wait}, nil
	}
	held := b.restart(ctx)
	if errors.Is(held, rollout.ErrNotDue) {
		return controller.Result{}, nil
	}
	// Bricks that were restarted must not be again for want of a commit.
	err := retry.Backoff{First: healPoll, Max: healPoll}.Until(ctx, func() (bool, error) {
		return ctx.Err() == nil && b.record(ctx, held) == nil, nil
	})
	if err != nil || held == nil {
		return controller.Result{}, err
	}
	b.retryAt = time.Now().Add(healPoll)
	return controller.Result{After: healPoll}, nil
}

func (b *BrickRestarter) due(snap *store.Snapshot) bool {
	r, _ := snap.Rollout()
	return r.Bricks && !r.Restarted && r.Current == b.cfg.Self && r.Run != b.cfg.Run
}

// restart restarts the processes, or says why not.
func (b *BrickRestarter) restart(ctx context.Context) error {
	snap, err := b.cfg.Store.Sync(ctx)
	if err != nil {
		return err
	}
	if err := b.harm(ctx, snap); err != nil {
		return err
	}
	if err := rollout.BeginRestart(ctx, b.cfg.Store, b.due); err != nil {
		return err
	}
	return b.cfg.Restart(ctx)
}

func (b *BrickRestarter) harm(ctx context.Context, snap *store.Snapshot) error {
	ctx, cancel := context.WithTimeout(ctx, surveyLimit)
	defer cancel()
	self, _ := snap.Peer(b.cfg.Self)
	// A locked file that misses a brick also keeps its heal from ending, so this comes first.
	if harms := health.LocksLostByStopping(ctx, b.cfg.Peers, snap, self); len(harms) > 0 {
		return fmt.Errorf("%s; it goes on by itself once that program has closed the file or ended", harms[0])
	}
	if harms := health.AvoidableHarmOfStopping(ctx, b.cfg.Peers, snap, self); len(harms) > 0 {
		return fmt.Errorf("%s; it goes on by itself once that has healed", harms[0])
	}
	if r, _ := snap.Rollout(); r.AllowDowntime {
		return nil
	}
	if harms := health.HarmOfStopping(ctx, b.cfg.Peers, snap, self); len(harms) > 0 {
		return fmt.Errorf("%s; stop that volume, or start the rollout again with allow-downtime", harms[0])
	}
	return nil
}

func (b *BrickRestarter) record(ctx context.Context, held error) error {
	why := ""
	if held != nil {
		why = held.Error()
	}
	_, err := b.cfg.Store.Update(ctx, func(c *store.Change) error {
		if r, _ := c.Rollout(); b.due(c.Snapshot) && (held == nil || r.Held != why) {
			r.Restarted, r.Held = held == nil, why
			c.Put(r)
		}
		return nil
	})
	return err
}
