package brick

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/internal/trace"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// errStorageLost is the class of a provisioned brick's missing storage.
var errStorageLost = errors.New("the brick's storage is lost")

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

// pass brings one brick to its recorded state. It returns the pause after
// which to try again, or 0 if that is done.
func (m *Manager) pass(ctx context.Context, id uuid.UUID) time.Duration {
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
		todo := next(situation{
			record: r, hostMoved: r.Host != m.cfg.Host && hostErr == nil,
			running: known.process != nil, online: known.online(), verified: verified, stunted: growErr != nil,
		})
		switch todo {
		case stepStop:
			err = m.stop(ctx, r, known.process)
		case stepMoveHost:
			// A store that takes no writes must not keep the brick down.
			hostErr = m.amend(ctx, id, func(b *state.Brick) { b.Host = m.cfg.Host })
		case stepProvision:
			// It ends with a commit, which the cache shows by now.
			err = m.provision(ctx, r)
			snap, confirmed = m.cfg.Store.Snapshot(), true
		case stepMount:
			err = m.mount(ctx, r)
			verified = err == nil
			m.table.update(id, func(s *status) { s.mounted = verified })
			if verified {
				m.table.noteLack(id, "")
				m.describe(snap, r.Brick)
			}
			confirmed = time.Since(began) < instant
		case stepGrow:
			// It may leave the storage unmounted, so that is looked at again.
			growErr, verified = m.grow(ctx, r, known.process == nil), false
		case stepTestify:
			err = m.testify(ctx, snap, r.Brick)
		case stepStart:
			if err = m.vouched(snap, r.Brick); err != nil {
				break
			}
			if err = m.start(ctx, r.Brick); err == nil && hostErr == nil && growErr == nil {
				// To look again could restart a crashing brick with no pause.
				m.table.settled(id, true)
				return 0
			}
		case stepSurvey:
			err = m.devices.survey(ctx, r.DeviceID)
		case stepRemove:
			err = m.remove(ctx, r)
		case stepForget:
			if err = m.runner.ForgetBrick(id); err == nil {
				m.table.forget(id)
				return 0
			}
		case stepRest:
			if hostErr == nil && growErr == nil {
				m.table.settled(id, r.wanted)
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
	var device uuid.UUID
	if at == stepProvision || at == stepSurvey || at == stepRemove || (at == stepGrow && errors.Is(err, storage.ErrNoRoom)) {
		device = r.DeviceID
	}
	m.table.noteLack(id, faultKind(r.Brick, at, m.table.get(id).process != nil, err))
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

// provision makes the storage and the brick's root, and only then records
// that. It keeps what is there already: after a restore of the store, a brick
// that is recorded as not provisioned may hold data. If the brick was dropped
// meanwhile, its removal record has the storage destroyed.
func (m *Manager) provision(ctx context.Context, r record) error {
	if r.Explicit {
		return m.takeDirectory(ctx, r.Brick)
	}
	p, err := m.devices.provisionerOf(r)
	if err != nil {
		return err
	}
	if err := p.Provision(ctx, r.device, r.Brick); err != nil {
		return fmt.Errorf("provision on %s: %w", r.device.Path, err)
	}
	if err := p.Mount(ctx, r.device, r.Brick); err != nil {
		return err
	}
	if err := process.PrepareRoot(r.Path, r.VolumeID); err != nil {
		return err
	}
	if err := m.amend(ctx, r.ID, func(b *state.Brick) { b.Provisioned = true }); err != nil {
		return fmt.Errorf("record that the brick is provisioned: %w", err)
	}
	m.logFor(r.ID, r.VolumeName).WithField("device", r.device.Path).Info("provisioned a brick")
	return nil
}

// mount makes sure that the brick's own storage, with its root, is in place.
func (m *Manager) mount(ctx context.Context, r record) error {
	if r.Explicit {
		return verifyDirectory(r.Brick)
	}
	p, err := m.devices.provisionerOf(r)
	if err != nil {
		return err
	}
	if err = p.Mount(ctx, r.device, r.Brick); err == nil {
		err = process.VerifyRoot(r.Path, r.VolumeID)
	}
	if errors.Is(err, process.ErrNoRoot) && holdsFiles(r.Path) {
		// Storage that is lost is destroyed as soon as it is replaced.
		return fmt.Errorf("%w; its files may be intact, so set its trusted.glusterfs.volume-id again, or replace the brick", err)
	}
	if errors.Is(err, storage.ErrMissing) || errors.Is(err, process.ErrNoRoot) {
		return storage.Errorf(errStorageLost, "%w; it is not made again, since it held data: put it back or replace the brick", err)
	}
	return err
}

// holdsFiles reports false only for a directory that is absent or empty.
func holdsFiles(dir string) bool {
	entries, err := os.ReadDir(dir)
	return len(entries) > 0 || (err != nil && !errors.Is(err, fs.ErrNotExist))
}

// remove destroys a dropped brick that has no process.
func (m *Manager) remove(ctx context.Context, r record) error {
	m.table.update(r.ID, func(s *status) { s.mounted = false })
	if err := m.discard(ctx, r); err != nil {
		return fmt.Errorf("remove brick %s of volume %s: %w", r.ID, r.VolumeName, err)
	}
	for id, device := range m.table.cramped() {
		if device == r.DeviceID {
			m.work.wake(id, serving)
		}
	}
	if err := m.runner.ForgetBrick(r.ID); err != nil {
		return err
	}
	if err := os.Remove(filepath.Join(m.cfg.LogDir, "bricks", r.ID.String()+".log")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		m.logFor(r.ID, r.VolumeName).WithError(err).Warn("cannot remove the brick's log")
	}
	if _, err := m.cfg.Store.Update(ctx, func(c *store.Change) error {
		transaction.FinishRemoval(c, r.BrickRef)
		return nil
	}); err != nil {
		return fmt.Errorf("record the removal of brick %s: %w", r.ID, err)
	}
	m.logFor(r.ID, r.VolumeName).Info("removed a brick")
	return nil
}
