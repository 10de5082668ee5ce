package brick

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/description"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// instant is enough to look at storage that is mounted already. It is about
// what the answer to a read through the leader may take to arrive, so a second
// read would give a view that is no fresher.
const instant = 5 * time.Millisecond

// wakeBricks queues a pass for each brick, those of started volumes first.
func (m *Manager) wakeBricks(snap *store.Snapshot, ids []uuid.UUID) {
	var later []uuid.UUID
	for _, id := range ids {
		if status.RecordOf(snap, m.local.Ref(id)).Wanted || m.local.Table.Get(id).Process != nil {
			m.work.Wake(id, controller.Serving)
		} else {
			later = append(later, id)
		}
	}
	for _, id := range later {
		m.work.Wake(id, controller.Background)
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
			if snap, err = m.local.Store.Sync(ctx); err != nil {
				return controller.DefaultBackoff().First // The queue holds it until quorum is back.
			}
		}
		confirmed = false
		began := time.Now()
		r, known := status.RecordOf(snap, m.local.Ref(id)), m.local.Table.Get(id)
		m.noteCause(snap, r)
		host := m.local.Presence().Host()
		todo := next(situation{
			Record: r, hostMoved: r.Host != host && hostErr == nil,
			running: known.Process != nil, online: known.Online(), verified: verified, growFailed: growErr != nil,
		})
		switch todo {
		case stepStop:
			err = m.stop(ctx, r, known.Process)
		case stepMoveHost:
			if known.Process != nil && !volfile.ListensAt(r.Brick, host) {
				m.local.Table.Withdraw(known.Process) // The record moves once it has stopped.
				break
			}
			// A store that takes no writes must not keep the brick down.
			hostErr = m.local.Amend(ctx, id, func(b *state.Brick) { b.Host = host })
		case stepProvision:
			// It ends with a commit, which the cache shows by now.
			err = m.provision(ctx, r)
			snap, confirmed = m.local.Store.Snapshot(), true
		case stepMount:
			err = m.mount(ctx, r)
			verified = err == nil
			m.local.Table.Update(id, func(s *status.Brick) { s.Mounted = verified })
			if verified {
				m.local.Table.NoteStorageFault(id, "")
				m.describe(snap, r.Brick)
			}
			confirmed = time.Since(began) < instant
			if r.Explicit && verified && m.noteDisk(ctx, snap, r.Brick) {
				confirmed = false
			}
			if r.Explicit && known.Process != nil && errors.Is(err, status.ErrStorageLost) {
				// It goes by its path, and would write to whatever is there now.
				m.local.Table.Withdraw(known.Process)
				err = nil
			}
		case stepGrow:
			// It may leave the storage unmounted, so that is looked at again.
			growErr, verified = m.grow(ctx, r, known.Process == nil), false
		case stepVerify:
			err = m.verifyAfterRestore(ctx, snap, r.Brick)
		case stepStart:
			if err = m.mayStart(snap, r.Brick); err != nil {
				break
			}
			if err = m.start(ctx, r.Brick); err == nil && hostErr == nil && growErr == nil {
				// To look again could restart a crashing brick with no pause.
				m.local.Table.Reconciled(id, true)
				return 0
			}
		case stepScan:
			err = m.Devices.Scan(ctx, r.DeviceID)
		case stepRemove:
			err = m.remove(ctx, r)
		case stepForget:
			if err = m.runner.ForgetBrick(id); err == nil {
				m.local.Table.Forget(id)
				return 0
			}
		case stepRest:
			if hostErr == nil && growErr == nil {
				m.local.Table.Reconciled(id, r.Wanted)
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

func (m *Manager) fail(ctx context.Context, id uuid.UUID, r status.Record, at step, err error) time.Duration {
	if ctx.Err() != nil {
		return 0
	}
	if at == stepStart && !status.RecordOf(m.local.Store.Snapshot(), m.local.Ref(id)).Wanted {
		// A brick gets no volfile once its volume is stopped, and so it exits.
		m.local.LogFor(id, r.VolumeName).WithError(err).Debug("a stop overtook the brick's start")
		return controller.DefaultBackoff().First
	}
	if errors.Is(err, storage.ErrTooSoon) {
		m.local.Table.Reconciled(id, r.Wanted) // It is a wait, and no fault.
		return growthPause
	}
	var device uuid.UUID
	if at == stepProvision || at == stepScan || at == stepRemove || (at == stepGrow && errors.Is(err, storage.ErrNoRoom)) {
		device = r.DeviceID
	}
	m.local.Table.NoteStorageFault(id, faultKind(r.Brick, at, m.local.Table.Get(id).Process != nil, err))
	pause, news := m.local.Table.Failed(id, device, err)
	if news {
		m.local.LogFor(id, r.VolumeName).WithError(err).Error("the brick is not in its recorded state; trying again")
	}
	return pause
}

// Tried reports whether each of the volume's bricks here runs, has failed to,
// or may not.
func (m *Manager) Tried(v state.Volume) bool {
	snap := m.local.Store.Snapshot()
	for _, id := range status.BricksOn(v, m.local.Self) {
		if s := m.local.Table.Get(id); !s.Online() && s.Fault == nil && status.RecordOf(snap, m.local.Ref(id)).Wanted {
			return false
		}
	}
	return true
}

// describe never keeps a brick from serving. The check reports its failure.
func (m *Manager) describe(snap *store.Snapshot, b state.Brick) {
	err, logged := description.Keep(snap, b), m.descriptionFailures.Get(b.ID)
	if logged.IsNew(err) {
		m.local.LogFor(b.ID, b.VolumeName).WithError(err).Warn("cannot keep the brick's description up to date; trying again at each pass")
	}
	m.descriptionFailures.Set(b.ID, logged)
}
