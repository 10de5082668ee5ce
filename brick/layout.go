package brick

import (
	"cmp"
	"context"
	"errors"
	"os"
	"reflect"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/layout"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

const (
	// layoutStandby spaces a peer's looks at whether a layout fix has fallen to it.
	layoutStandby = time.Second
	// layoutCheckpoint spaces the records of a layout fix's progress.
	layoutCheckpoint = 15 * time.Second
	// layoutFlushLimit bounds the wait for a peer to put its bricks on disk.
	layoutFlushLimit = 2 * time.Minute
)

var (
	errLayoutOvertaken = errors.New("the layout fix is no longer this peer's to do")
	errLayoutUnsynced  = errors.New("a peer went down or did not flush its bricks, so the latest directories are done again")
)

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

func layoutDue(v state.Volume) bool { return v.LayoutFix != nil && serves(v) }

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
	done, saved := string(v.LayoutFix.Done), time.Now()
	safe, boots := done, m.bootsOf(ctx, v, false)
	// GlusterFS does not sync the directories that the fix makes, so work counts
	// only once it is on the disks of all the peers that saw it begin.
	secure := func() error {
		if done == safe {
			return nil
		}
		now := m.bootsOf(ctx, v, true)
		if !outlasted(boots, now) {
			return errLayoutUnsynced
		}
		safe, boots = done, now
		return nil
	}
	progress := func(upTo string) error {
		if now, _ := m.cfg.Store.Snapshot().Volume(name); !serves(now) || !sameLayoutFix(v, now) || !m.fixesLayoutOf(now) {
			return errLayoutOvertaken
		}
		if done = upTo; time.Since(saved) > layoutCheckpoint {
			if err := secure(); err != nil {
				return err
			}
			// To lose a checkpoint only repeats some work.
			_, saved = m.recordLayout(ctx, v, &state.LayoutFix{Done: []byte(safe)}), time.Now()
		}
		return ctx.Err()
	}
	err := m.runner.Visit(ctx, name, func(root *os.File) error { return layout.Fix(root, v, done, progress) })
	if !errors.Is(err, errLayoutUnsynced) {
		err = cmp.Or(err, secure())
	}
	if err == nil {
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
	if err := m.recordLayout(ctx, v, &state.LayoutFix{Done: append([]byte(nil), safe...), Error: err.Error()}); err != nil {
		log.WithError(err).Debug("cannot record why")
	}
	if v.LayoutFix.Error == "" {
		return layoutStandby // The bricks of a volume that has just started may be up by then.
	}
	return maxBackoff
}

// bootsOf returns the boot of each of the volume's peers that answers. With flush,
// they first put its bricks on disk.
func (m *Manager) bootsOf(ctx context.Context, v state.Volume, flush bool) map[uuid.UUID]uuid.UUID {
	if m.cfg.Siblings == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, layoutFlushLimit)
	defer cancel()
	boots := map[uuid.UUID]uuid.UUID{}
	for peer, answer := range transaction.Gather(ctx, m.cfg.Siblings, transaction.Owners(v), state.Query{VolumeID: v.ID, Flush: flush}) {
		if answer.Err == nil {
			boots[peer] = answer.Boot
		}
	}
	return boots
}

// outlasted reports whether each peer of before is there now, with no boot between.
func outlasted(before, now map[uuid.UUID]uuid.UUID) bool {
	for peer, boot := range before {
		if now[peer] != boot {
			return false
		}
	}
	return true
}

// bricksTried reports whether each of the volume's bricks here runs or has failed to.
func (m *Manager) bricksTried(v state.Volume) bool {
	for _, id := range bricksOn(v, m.cfg.Self) {
		if s := m.table.get(id); !s.online() && s.fault == nil {
			return false
		}
	}
	return true
}

// recordLayout stores the progress of v's fix, nil for its end, unless another
// expansion has begun the fix anew.
func (m *Manager) recordLayout(ctx context.Context, v state.Volume, fix *state.LayoutFix) error {
	_, err := m.cfg.Store.Update(ctx, func(c *store.Change) error {
		if now, _ := c.Volume(v.Name); sameLayoutFix(v, now) && !reflect.DeepEqual(now.LayoutFix, fix) {
			now.LayoutFix = fix
			c.Put(now)
		}
		return nil
	})
	return err
}
