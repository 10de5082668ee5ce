package brick

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// RestartAdopted replaces the GlusterFS processes that this daemon adopted with
// ones of the program that is installed now. It fails while one of those bricks
// has not come back, and a repeat leaves the others alone.
func (r *Reconciler) RestartAdopted(ctx context.Context) error {
	// An adopted process may have been given more bricks since.
	old := maps.Clone(r.adopted)
	for _, p := range r.mux.CloseAdopted() {
		old[p.ID] = p
	}
	for _, p := range old {
		r.local.Table.Withdraw(p)
	}
	ids := slices.Collect(maps.Keys(old))
	if err := r.work.Await(ctx, ids); err != nil {
		return err
	}
	snap := r.local.Store.Snapshot()
	for _, id := range ids {
		if record, s := status.RecordOf(snap, r.local.Ref(id)), r.local.Table.Get(id); record.Wanted && !s.Online() {
			return fmt.Errorf("the brick of volume %s did not come back: %s", record.VolumeName, s.LastError)
		}
	}
	return r.selfHeal.Restart(ctx)
}

// Converge gives each brick and removal of a volume a pass. If one finds no
// room, it gets another after the removals that hold its device's bytes.
func (r *Reconciler) Converge(ctx context.Context, q wire.Query) error {
	// A revision that was reached names the bricks, and each pass confirms its view.
	if q.Revision == 0 || !r.local.Store.Quorate() {
		if _, err := r.local.Store.Sync(ctx); err != nil {
			return err
		}
	}
	r.CatchUp()
	ids := r.local.Table.Recorded(q.VolumeID)
	// A named directory is taken only once the brick before has released it.
	snap := r.local.Store.Snapshot()
	releases := slices.DeleteFunc(slices.Clone(ids), func(id uuid.UUID) bool {
		removal, _ := snap.Removal(r.local.Ref(id))
		return !removal.Brick.Explicit
	})
	for _, batch := range [][]uuid.UUID{releases, ids} {
		if err := r.work.Await(ctx, batch); err != nil {
			return err
		}
	}

	r.server.AwaitVolfiles(ctx, ids)

	var again, removals []uuid.UUID
	outOfSpace, full := r.local.Table.OutOfSpace(), map[uuid.UUID]bool{}
	for _, id := range ids {
		if device, ok := outOfSpace[id]; ok {
			again, full[device] = append(again, id), true
		}
	}
	if len(again) == 0 {
		return nil
	}
	for _, removal := range r.local.Store.Snapshot().RemovalsOf(r.local.Self) {
		if full[removal.Brick.DeviceID] {
			removals = append(removals, removal.Brick.ID)
		}
	}
	if err := r.work.Await(ctx, removals); err != nil {
		return err
	}
	return r.work.Await(ctx, again)
}

// Tried reports whether each of the volume's bricks here runs, has failed to,
// or may not.
func (r *Reconciler) Tried(v state.Volume) bool {
	snap := r.local.Store.Snapshot()
	for _, id := range status.BricksOn(v, r.local.Self) {
		if s := r.local.Table.Get(id); !s.Online() && s.Fault == nil && status.RecordOf(snap, r.local.Ref(id)).Wanted {
			return false
		}
	}
	return true
}

// LockBrick waits until nothing else works on a brick's storage.
func (r *Reconciler) LockBrick(ctx context.Context, id uuid.UUID) (release func(), err error) {
	mine := make(chan struct{})
	for {
		held, taken := r.locks.LoadOrStore(id, mine)
		if !taken {
			return func() {
				r.locks.Delete(id)
				close(mine)
			}, nil
		}
		select {
		case <-held.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// CatchUp queues the work that the records so far call for. On return, the table's index
// covers every snapshot that was current before the call.
func (r *Reconciler) CatchUp() { r.events.handleEvents() }

// Busy lists the bricks on which work is queued or under way.
func (r *Reconciler) Busy() []uuid.UUID { return r.work.Busy() }
