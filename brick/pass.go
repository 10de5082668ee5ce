package brick

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/trace"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// instant is enough to look at storage that is mounted already. It is about
// what the answer to a read through the leader may take to arrive, so a second
// read would give a view that is no fresher.
const instant = 5 * time.Millisecond

func (m *Manager) ref(id uuid.UUID) state.BrickRef { return state.BrickRef{ID: id, PeerID: m.cfg.Self} }

func (m *Manager) logFor(id uuid.UUID, volume string) logrus.FieldLogger {
	fields := logrus.Fields{"brick": id, "volume": volume}
	if request := m.table.get(id).cause.Request; request != "" {
		fields[trace.Field] = request
	}
	return m.cfg.Log.WithFields(fields)
}

// wakeBricks queues a pass for each brick, those of started volumes first.
func (m *Manager) wakeBricks(snap *store.Snapshot, ids []uuid.UUID) {
	var later []uuid.UUID
	for _, id := range ids {
		if recordOf(snap, m.ref(id)).wanted || m.table.get(id).process != nil {
			m.work.wake(id, serving)
		} else {
			later = append(later, id)
		}
	}
	for _, id := range later {
		m.work.wake(id, background)
	}
}

// reconcile brings one brick to its recorded state. It returns the pause after
// which to try again, or 0 if that is done.
func (m *Manager) reconcile(ctx context.Context, id uuid.UUID) time.Duration {
	var verified bool
	var hostErr, growErr error
	var snap *store.Snapshot
	for confirmed := false; ; {
		// Any step can take long, so the view is confirmed anew before each,
		// unless the last one has done that, or was over in an instant.
		var err error
		if !confirmed {
			if snap, err = m.cfg.Store.Sync(ctx); err != nil {
				return minBackoff // The queue holds it until quorum is back.
			}
		}
		confirmed = false
		began := time.Now()
		r, known := recordOf(snap, m.ref(id)), m.table.get(id)
		m.noteCause(snap, r)
		host := m.cfg.Presence().Host()
		todo := next(situation{
			record: r, hostMoved: r.Host != host && hostErr == nil,
			running: known.process != nil, online: known.online(), verified: verified, growFailed: growErr != nil,
		})
		switch todo {
		case stepStop:
			err = m.stop(ctx, r, known.process)
		case stepMoveHost:
			if known.process != nil && !volfile.ListensAt(r.Brick, host) {
				m.table.withdraw(known.process) // The record moves once it has stopped.
				break
			}
			// A store that takes no writes must not keep the brick down.
			hostErr = m.amend(ctx, id, func(b *state.Brick) { b.Host = host })
		case stepProvision:
			// It ends with a commit, which the cache shows by now.
			err = m.provision(ctx, r)
			snap, confirmed = m.cfg.Store.Snapshot(), true
		case stepMount:
			err = m.mount(ctx, r)
			verified = err == nil
			m.table.update(id, func(s *status) { s.mounted = verified })
			if verified {
				m.table.noteStorageFault(id, "")
				m.describe(snap, r.Brick)
			}
			confirmed = time.Since(began) < instant
			if r.Explicit && verified && m.noteDisk(ctx, snap, r.Brick) {
				confirmed = false
			}
			if r.Explicit && known.process != nil && errors.Is(err, errStorageLost) {
				// It goes by its path, and would write to whatever is there now.
				m.table.withdraw(known.process)
				err = nil
			}
		case stepGrow:
			// It may leave the storage unmounted, so that is looked at again.
			growErr, verified = m.grow(ctx, r, known.process == nil), false
		case stepVerify:
			err = m.verifyAfterRestore(ctx, snap, r.Brick)
		case stepStart:
			if err = m.mayStart(snap, r.Brick); err != nil {
				break
			}
			if err = m.start(ctx, r.Brick); err == nil && hostErr == nil && growErr == nil {
				// To look again could restart a crashing brick with no pause.
				m.table.reconciled(id, true)
				return 0
			}
		case stepScan:
			err = m.devices.scan(ctx, r.DeviceID)
		case stepRemove:
			err = m.remove(ctx, r)
		case stepForget:
			if err = m.runner.ForgetBrick(id); err == nil {
				m.table.forget(id)
				return 0
			}
		case stepRest:
			if hostErr == nil && growErr == nil {
				m.table.reconciled(id, r.wanted)
				return 0
			}
		}
		if err == nil && (todo == stepStart || todo == stepRest) {
			if growErr != nil {
				return m.fail(ctx, id, r, stepGrow, growErr)
			}
			err = fmt.Errorf("record the brick's new host: %w", hostErr)
		}
		if err != nil {
			return m.fail(ctx, id, r, todo, err)
		}
	}
}

func (m *Manager) fail(ctx context.Context, id uuid.UUID, r record, at step, err error) time.Duration {
	if ctx.Err() != nil {
		return 0
	}
	if at == stepStart && !recordOf(m.cfg.Store.Snapshot(), m.ref(id)).wanted {
		// A brick gets no volfile once its volume is stopped, and so it exits.
		m.logFor(id, r.VolumeName).WithError(err).Debug("a stop overtook the brick's start")
		return minBackoff
	}
	if errors.Is(err, storage.ErrTooSoon) {
		m.table.reconciled(id, r.wanted) // It is a wait, and no fault.
		return growthPause
	}
	var device uuid.UUID
	if at == stepProvision || at == stepScan || at == stepRemove || (at == stepGrow && errors.Is(err, storage.ErrNoRoom)) {
		device = r.DeviceID
	}
	m.table.noteStorageFault(id, faultKind(r.Brick, at, m.table.get(id).process != nil, err))
	pause, news := m.table.failed(id, device, err)
	if news {
		m.logFor(id, r.VolumeName).WithError(err).Error("the brick is not in its recorded state; trying again")
	}
	return pause
}

// amend changes a brick's record, unless it is gone.
func (m *Manager) amend(ctx context.Context, id uuid.UUID, change func(*state.Brick)) error {
	_, err := m.cfg.Store.Update(ctx, func(c *store.Change) error {
		if b, ok := c.Brick(m.ref(id)); ok {
			change(&b)
			c.Put(b)
		}
		return nil
	})
	return err
}

// Tried reports whether each of the volume's bricks here runs, has failed to,
// or may not.
func (m *Manager) Tried(v state.Volume) bool {
	snap := m.cfg.Store.Snapshot()
	for _, id := range bricksOn(v, m.cfg.Self) {
		if s := m.table.get(id); !s.online() && s.fault == nil && recordOf(snap, m.ref(id)).wanted {
			return false
		}
	}
	return true
}
