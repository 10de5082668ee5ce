// Package rebalance spreads a volume over the subvolumes that were added to it. It fixes
// the layout of every directory, so that they take their share of new files.
package rebalance

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// standby spaces a peer's looks at whether a layout fix has fallen to it.
const standby = time.Second

var errNotOurs = errors.New("the layout fix is no longer this peer's to do")

// Bricks is this peer's bricks.
type Bricks interface {
	// Tried reports whether each of the volume's bricks runs, has failed to, or may not.
	Tried(v state.Volume) bool
}

// Config is what a LayoutFixer needs.
type Config struct {
	Self   uuid.UUID
	Store  *store.Store
	Peers  transaction.Peers
	Bricks Bricks
	// Runner makes the mounts that the walks go through.
	Runner  *process.Runner
	Metrics *controller.Metrics
	Log     logrus.FieldLogger
}

// LayoutFixer does the layout fixes of the volumes whose first online owner is this peer.
type LayoutFixer struct {
	cfg Config
	// volumes is keyed by name.
	volumes *controller.Controller[string]
}

// NewLayoutFixer returns a LayoutFixer that has yet to Run.
func NewLayoutFixer(cfg Config) *LayoutFixer {
	f := &LayoutFixer{cfg: cfg}
	f.volumes = controller.New(controller.Config[string]{
		Name: "layout-fix",
		Reconcile: func(ctx context.Context, name string) (controller.Result, error) {
			return controller.Result{After: f.fix(ctx, name)}, nil
		},
		Sources: []controller.Source[string]{controller.OnRecords(cfg.Store, woken)},
		Limits:  controller.AtMost(4),
		Metrics: cfg.Metrics,
	})
	return f
}

// Run works until ctx ends.
func (f *LayoutFixer) Run(ctx context.Context) {
	f.cfg.Runner.ClearInternalMounts()
	f.volumes.Run(ctx)
}

// woken names the volumes whose fixes have become due, or are paused no more.
func woken(snap *store.Snapshot, events []store.Event) (names []string) {
	for _, event := range events {
		old, _ := event.Old.(state.Volume)
		now, _ := event.New.(state.Volume)
		if layoutDue(now) && (!serves(old) || !sameLayoutFix(old, now)) {
			names = append(names, now.Name)
		}
		if job, changed := event.PauseChanged(); changed && job.Kind == state.JobLayoutFix && !snap.Paused(job.Kind, job.Subject) {
			names = append(names, job.Target)
		}
	}
	return names
}

func serves(v state.Volume) bool { return v.State == state.Started && !v.Pending }

func layoutDue(v state.Volume) bool { return (v.LayoutFix != nil || v.LacksLinks()) && serves(v) }

// lateFix is the fix for a volume that lacks link files. An earlier one left out the
// directories of the shards.
func lateFix(v state.Volume) *state.LayoutFix {
	if volfile.Sharded(v) {
		return &state.LayoutFix{Walk: state.WalkFix}
	}
	return &state.LayoutFix{Walk: state.WalkLink}
}

// sameLayoutFix reports whether both records call for one and the same fix.
func sameLayoutFix(a, b state.Volume) bool {
	return a.LayoutFix != nil && b.LayoutFix != nil && a.ID == b.ID && a.SameSubvols(b)
}

func (cfg Config) online(peer uuid.UUID) bool { return peer == cfg.Self || cfg.Peers.Online(peer) }

// isFirstOwner reports whether the volume's layout fix falls to this peer.
func (cfg Config) isFirstOwner(v state.Volume) bool { return firstOwner(v, cfg.online) == cfg.Self }

// fix returns the pause after which the volume is to be looked at again, or 0.
func (f *LayoutFixer) fix(ctx context.Context, name string) time.Duration {
	snap := f.cfg.Store.Snapshot()
	v, _ := snap.Volume(name)
	if !layoutDue(v) || snap.Paused(state.JobLayoutFix, v.ID) {
		return 0
	}
	if !f.cfg.isFirstOwner(v) || !f.cfg.Store.Quorate() || !f.cfg.Bricks.Tried(v) {
		return standby
	}
	if v.LayoutFix == nil {
		f.beginLateFix(ctx, name)
		return standby
	}
	run := &layoutRun{cfg: f.cfg, v: v, safe: *v.LayoutFix}
	err := run.walks(ctx)
	if err == nil {
		err = run.commit(ctx, nil)
	}
	log := f.cfg.Log.WithField("volume", name)
	switch {
	case err == nil:
		log.Info("fixed the layout of every directory")
		return 0
	case ctx.Err() != nil, errors.Is(err, errNotOurs):
		return standby
	}
	if err.Error() != v.LayoutFix.Error {
		log.WithError(err).Warn("cannot fix the layout yet")
	}
	run.safe.Error = err.Error()
	if err := run.commit(ctx, &run.safe); err != nil {
		log.WithError(err).Debug("cannot record why")
	}
	if v.LayoutFix.Error == "" {
		return standby // The bricks of a volume that has just started may be up by then.
	}
	return controller.DefaultBackoff().Max
}

// beginLateFix records lateFix, once the pool's format allows it.
func (f *LayoutFixer) beginLateFix(ctx context.Context, name string) {
	if f.cfg.Store.Snapshot().Format() < state.LinkFormat {
		return
	}
	if _, err := f.cfg.Store.Update(ctx, func(c *store.Change) error {
		if v, _ := c.Volume(name); v.LacksLinks() && c.Format() >= state.LinkFormat {
			v.LayoutFix = lateFix(v)
			c.Put(v)
		}
		return nil
	}); err != nil {
		f.cfg.Log.WithField("volume", name).WithError(err).Debug("cannot begin the layout fix yet")
	}
}
