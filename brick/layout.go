package brick

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// layoutStandby spaces a peer's looks at whether a layout fix has fallen to it.
const layoutStandby = time.Second

var errLayoutOvertaken = errors.New("the layout fix is no longer this peer's to do")

// fixLayouts has added subvolumes take their share of new files, until ctx ends.
func (m *Manager) fixLayouts(ctx context.Context) {
	m.runner.ClearVisits()
	sub := m.cfg.Store.Subscribe()
	defer sub.Close()
	fixes := newQueue(m.fixLayout, func() bool { return true })
	m.tasks.Go(func() { fixes.run(ctx) })
	for {
		select {
		case <-ctx.Done():
			return
		case <-sub.Ready():
		}
		_, events := sub.Take()
		for _, event := range events {
			old, _ := event.Old.(state.Volume)
			if now, _ := event.New.(state.Volume); layoutDue(now) && (!serves(old) || !sameLayoutFix(old, now)) {
				fixes.wake(now.Name, background)
			}
		}
	}
}

func layoutDue(v state.Volume) bool { return (v.LayoutFix != nil || v.LacksLinks()) && serves(v) }

// lateFix is the fix for a volume that lacks link files. An earlier one left out the
// directories of the shards.
func lateFix(v state.Volume) *state.LayoutFix {
	if volfile.Sharded(v) {
		return &state.LayoutFix{Walk: state.WalkFix}
	}
	return &state.LayoutFix{Walk: state.WalkLink}
}

// takesAllNames reports whether a subvolume is the only one, or may have been
// until an expansion whose fix has changed no layout yet.
func takesAllNames(v state.Volume, subvol state.Subvol) bool {
	return subvol.Name == v.Subvols[0].Name && (len(v.Subvols) == 1 || (v.LayoutFix != nil && v.LayoutFix.Walk < state.WalkFix))
}

// joins reports whether a subvolume is on its way into the volume.
func joins(v state.Volume, subvol state.Subvol) bool {
	return !slices.ContainsFunc(v.Subvols, func(s state.Subvol) bool { return s.Name == subvol.Name })
}

// sameLayoutFix reports whether both records call for one and the same fix.
func sameLayoutFix(a, b state.Volume) bool {
	return a.LayoutFix != nil && b.LayoutFix != nil && a.ID == b.ID && len(a.Subvols) == len(b.Subvols)
}

// fixesLayoutOf picks the volume's first owner that is online. Peers may differ
// on that for a while, which is harmless: GlusterFS locks each directory.
func (m *Manager) fixesLayoutOf(v state.Volume) bool {
	for _, owner := range transaction.Owners(v) {
		if owner == m.cfg.Self || m.cfg.Online(owner) {
			return owner == m.cfg.Self
		}
	}
	return false
}

func (m *Manager) fixLayout(ctx context.Context, name string) time.Duration {
	v, _ := m.cfg.Store.Snapshot().Volume(name)
	if !layoutDue(v) {
		return 0
	}
	if !m.fixesLayoutOf(v) || !m.cfg.Store.Quorate() || !m.bricksTried(v) {
		return layoutStandby
	}
	if v.LayoutFix == nil {
		m.beginLateFix(ctx, name)
		return layoutStandby
	}
	run := &layoutRun{m: m, v: v, safe: *v.LayoutFix}
	err := run.walks(ctx)
	if err == nil {
		v.Linked = run.safe.Walk == state.WalkLink
		err = m.recordLayout(ctx, v, nil)
	}
	log := m.cfg.Log.WithField("volume", name)
	switch {
	case err == nil:
		log.Info("fixed the layout of every directory")
		return 0
	case ctx.Err() != nil, errors.Is(err, errLayoutOvertaken):
		return layoutStandby
	}
	if err.Error() != v.LayoutFix.Error {
		log.WithError(err).Warn("cannot fix the layout yet")
	}
	run.safe.Error = err.Error()
	if err := m.recordLayout(ctx, v, &run.safe); err != nil {
		log.WithError(err).Debug("cannot record why")
	}
	if v.LayoutFix.Error == "" {
		return layoutStandby // The bricks of a volume that has just started may be up by then.
	}
	return maxBackoff
}

// beginLateFix records lateFix, once the pool's format allows it.
func (m *Manager) beginLateFix(ctx context.Context, name string) {
	if m.cfg.Store.Snapshot().Format() < state.LinkFormat {
		return
	}
	if _, err := m.cfg.Store.Update(ctx, func(c *store.Change) error {
		if v, _ := c.Volume(name); v.LacksLinks() && c.Format() >= state.LinkFormat {
			v.LayoutFix = lateFix(v)
			c.Put(v)
		}
		return nil
	}); err != nil {
		m.cfg.Log.WithField("volume", name).WithError(err).Debug("cannot begin the layout fix yet")
	}
}

// bricksTried reports whether each of the volume's bricks here runs, has failed to,
// or may not.
func (m *Manager) bricksTried(v state.Volume) bool {
	snap := m.cfg.Store.Snapshot()
	for _, id := range bricksOn(v, m.cfg.Self) {
		if s := m.table.get(id); !s.online() && s.fault == nil && recordOf(snap, m.ref(id)).wanted {
			return false
		}
	}
	return true
}

// recordLayout stores the progress of v's fix, nil for its end, unless another
// expansion has begun the fix anew. At the end it also stores v.Linked.
func (m *Manager) recordLayout(ctx context.Context, v state.Volume, fix *state.LayoutFix) error {
	_, err := m.cfg.Store.Update(ctx, func(c *store.Change) error {
		if now, _ := c.Volume(v.Name); sameLayoutFix(v, now) && !reflect.DeepEqual(now.LayoutFix, fix) {
			if now.LayoutFix = fix; fix == nil {
				now.Linked = v.Linked
			}
			c.Put(now)
		}
		return nil
	})
	return err
}
