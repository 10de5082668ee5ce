package brick

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/brick/description"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// instant is enough to look at storage that is mounted already. It is about
// what the answer to a read through the leader may take to arrive, so a second
// read would give a view that is no fresher.
const instant = 5 * time.Millisecond

// Reconciler brings this peer's bricks to their recorded state.
type Reconciler struct {
	neighbours
	local  status.Local
	logDir string
	// work is keyed by brick.
	work      *status.Controller
	events    *follower
	storage   *brickStorage
	restored  restoreCheck
	processes *supervisor
	// adopted holds the brick processes that ran before this daemon did.
	adopted map[uuid.UUID]*process.Brick
	// locks holds a channel for each brick whose storage is being worked on.
	locks               sync.Map
	descriptionFailures *status.Notes[controller.LogOnce]
}

func newReconciler(local status.Local, n neighbours, dirs *Directories, logDir string, adopted map[uuid.UUID]*process.Brick) *Reconciler {
	r := &Reconciler{
		neighbours: n, local: local, logDir: logDir, adopted: adopted,
		events:              &follower{neighbours: n, local: local, changes: local.Store.Subscribe()},
		storage:             &brickStorage{local: local, devices: n.devices, directories: dirs},
		restored:            restoreCheck{local: local, began: time.Now()},
		descriptionFailures: status.NewNotes[controller.LogOnce](local.Table),
	}
	r.work = local.NewQuorateController("bricks", r.lockAndReconcile, r.events.run)
	r.events.work = r.work
	r.processes = &supervisor{neighbours: n, local: local, work: r.work}
	for id, p := range adopted {
		local.Table.Adopt(p)
		r.work.Wake(id, controller.Serving)
		local.Log.WithFields(logrus.Fields{"brick": id, "pid": p.PID(), "port": p.Port}).Info("adopted a running brick")
	}
	return r
}

// begin takes up the adopted bricks and the records. It comes before any part runs.
func (r *Reconciler) begin(ctx context.Context) {
	for _, p := range r.local.Table.Processes() {
		r.processes.supervise(ctx, p)
		r.scrubber.BrickAdopted(p.ID)
	}
	r.events.handleEvents()
}

// run works until ctx ends.
func (r *Reconciler) run(ctx context.Context) {
	r.work.Run(ctx)
	r.processes.watches.Wait()
}

// reconcile brings one brick to its recorded state. It returns the pause after
// which to try again, or 0 if that is done.
func (r *Reconciler) reconcile(ctx context.Context, id uuid.UUID) time.Duration {
	var verified bool
	var hostErr, growErr error
	var snap *store.Snapshot
	for confirmed := false; ; {
		// Any step can take long, so the view is confirmed anew before each,
		// unless the last one has done that, or was over in an instant.
		var err error
		if !confirmed {
			if snap, err = r.local.Store.Sync(ctx); err != nil {
				return controller.DefaultBackoff().First // The queue holds it until quorum is back.
			}
		}
		confirmed = false
		began := time.Now()
		record, known := status.RecordOf(snap, r.local.Ref(id)), r.local.Table.Get(id)
		r.noteCause(snap, record)
		host := r.local.Presence().Host()
		todo := next(situation{
			Record: record, hostMoved: record.Host != host && hostErr == nil,
			running: known.Process != nil, online: known.Online(), verified: verified, growFailed: growErr != nil,
		})
		switch todo {
		case stepStop:
			err = r.processes.stop(ctx, record, known.Process)
		case stepMoveHost:
			if known.Process != nil && !volfile.ListensAt(record.Brick, host) {
				r.local.Table.Withdraw(known.Process) // The record moves once it has stopped.
				break
			}
			// A store that takes no writes must not keep the brick down.
			hostErr = r.local.Amend(ctx, id, func(b *state.Brick) { b.Host = host })
		case stepProvision:
			// It ends with a commit, which the cache shows by now.
			err = r.storage.provision(ctx, record)
			snap, confirmed = r.local.Store.Snapshot(), true
		case stepMount:
			err = r.storage.mount(ctx, record)
			verified = err == nil
			r.local.Table.Update(id, func(s *status.Brick) { s.Mounted = verified })
			if verified {
				r.local.Table.NoteStorageFault(id, "")
				r.describe(snap, record.Brick)
			}
			confirmed = time.Since(began) < instant
			if record.Explicit && verified && r.storage.directories.noteDisk(ctx, snap, record.Brick) {
				confirmed = false
			}
			if record.Explicit && known.Process != nil && errors.Is(err, status.ErrStorageLost) {
				// It goes by its path, and would write to whatever is there now.
				r.local.Table.Withdraw(known.Process)
				err = nil
			}
		case stepGrow:
			// It may leave the storage unmounted, so that is looked at again.
			growErr, verified = r.storage.grow(ctx, record, known.Process == nil), false
		case stepVerify:
			err = r.restored.verifyAfterRestore(ctx, snap, record.Brick)
		case stepStart:
			if err = r.restored.mayStart(snap, record.Brick); err != nil {
				break
			}
			err = r.processes.start(ctx, record.Brick)
			if err == nil && hostErr == nil && growErr == nil {
				// To look again could restart a crashing brick with no pause.
				r.local.Table.Reconciled(id, true)
				return 0
			}
		case stepScan:
			err = r.devices.Scan(ctx, record.DeviceID)
		case stepRemove:
			err = r.remove(ctx, record)
		case stepForget:
			err = r.runner.ForgetBrick(id)
			if err == nil {
				r.local.Table.Forget(id)
				return 0
			}
		case stepRest:
			if hostErr == nil && growErr == nil {
				r.local.Table.Reconciled(id, record.Wanted)
				return 0
			}
		}
		if err == nil && (todo == stepStart || todo == stepRest) {
			if growErr != nil {
				return r.fail(ctx, id, record, stepGrow, growErr)
			}
			err = fmt.Errorf("record the brick's new host: %w", hostErr)
		}
		if err != nil {
			return r.fail(ctx, id, record, todo, err)
		}
	}
}

func (r *Reconciler) fail(ctx context.Context, id uuid.UUID, record status.Record, at step, err error) time.Duration {
	if ctx.Err() != nil {
		return 0
	}
	if at == stepStart && !status.RecordOf(r.local.Store.Snapshot(), r.local.Ref(id)).Wanted {
		// A brick gets no volfile once its volume is stopped, and so it exits.
		r.local.LogFor(id, record.VolumeName).WithError(err).Debug("a stop overtook the brick's start")
		return controller.DefaultBackoff().First
	}
	if errors.Is(err, storage.ErrTooSoon) {
		r.local.Table.Reconciled(id, record.Wanted) // It is a wait, and no fault.
		return growthPause
	}
	var device uuid.UUID
	if at == stepProvision || at == stepScan || at == stepRemove || (at == stepGrow && errors.Is(err, storage.ErrNoRoom)) {
		device = record.DeviceID
	}
	r.local.Table.NoteStorageFault(id, faultKind(record.Brick, at, r.local.Table.Get(id).Process != nil, err))
	pause, isNew := r.local.Table.Failed(id, device, err)
	if isNew {
		r.local.LogFor(id, record.VolumeName).WithError(err).Error("the brick is not in its recorded state; trying again")
	}
	return pause
}

// describe never keeps a brick from serving. The check reports its failure.
func (r *Reconciler) describe(snap *store.Snapshot, b state.Brick) {
	err, logged := description.Keep(snap, b), r.descriptionFailures.Get(b.ID)
	if logged.IsNew(err) {
		r.local.LogFor(b.ID, b.VolumeName).WithError(err).Warn("cannot keep the brick's description up to date; trying again at each pass")
	}
	r.descriptionFailures.Set(b.ID, logged)
}

// noteCause remembers the REST request behind the latest change that concerns a
// brick. The brick's log lines carry its id until the brick is reconciled. The
// id comes with the records, since a pass often starts before the request's own
// call arrives.
func (r *Reconciler) noteCause(snap *store.Snapshot, record status.Record) {
	for _, concerning := range []any{record.Brick, state.Removal{Brick: record.Brick}, state.Volume{Name: record.VolumeName}} {
		if p := snap.ProvenanceOf(concerning); p.Request != "" && p.Revision > r.local.Table.Get(record.ID).Cause.Revision {
			r.local.Table.Update(record.ID, func(s *status.Brick) { s.Cause = p })
		}
	}
}

func (r *Reconciler) lockAndReconcile(ctx context.Context, id uuid.UUID) time.Duration {
	release, err := r.LockBrick(ctx, id)
	if err != nil {
		return 0
	}
	defer release()
	return r.reconcile(ctx, id)
}

// remove destroys a dropped brick that has no process.
func (r *Reconciler) remove(ctx context.Context, record status.Record) error {
	r.local.Table.Update(record.ID, func(s *status.Brick) { s.Mounted = false })
	if err := r.storage.discard(ctx, record); err != nil {
		return fmt.Errorf("remove brick %s of volume %s: %w", record.ID, record.VolumeName, err)
	}
	for id, device := range r.local.Table.OutOfSpace() {
		if device == record.DeviceID {
			r.work.Wake(id, controller.Serving)
		}
	}
	if err := r.runner.ForgetBrick(record.ID); err != nil {
		return err
	}
	if err := os.Remove(filepath.Join(r.logDir, "bricks", record.ID.String()+".log")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.local.LogFor(record.ID, record.VolumeName).WithError(err).Warn("cannot remove the brick's log")
	}
	if _, err := r.local.Store.Update(ctx, func(c *store.Change) error {
		transaction.FinishRemoval(c, record.BrickRef)
		return nil
	}); err != nil {
		return fmt.Errorf("record the removal of brick %s: %w", record.ID, err)
	}
	r.local.LogFor(record.ID, record.VolumeName).Info("removed a brick")
	if record.Explicit {
		// A successor at its path has waited for this.
		v, _ := r.local.Store.Snapshot().Volume(record.VolumeName)
		r.events.wakeBricks(r.local.Store.Snapshot(), status.BricksOn(v, r.local.Self))
	}
	return nil
}
