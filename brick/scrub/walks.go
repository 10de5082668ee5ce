package scrub

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/afr"
	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
)

// rebuildWalks runs one kind of walk that a rebuild requests through all of a brick's
// files. That can take far longer than a request.
type rebuildWalks struct {
	bricks *status.Controller
	local  status.Local
	// purpose words a failure.
	purpose string
	walk    fillingWalk

	mu sync.Mutex
	// last has each brick's last request.
	last map[uuid.UUID]walkRequest
}

// fillingWalk goes through a brick on behalf of the filling slots.
type fillingWalk func(ctx context.Context, b state.Brick, slots []string, wanted func() bool) error

// walkRequest is the course of one request.
type walkRequest struct {
	id   uuid.UUID
	done bool
	// err is why the last attempt failed. It stands until another has ended.
	err error
	// retry is when the next attempt is due, or zero. An attempt can have all that
	// it reaches healed again.
	retry time.Time
}

func newRebuildWalks(local status.Local, name, purpose string, walk fillingWalk) *rebuildWalks {
	w := &rebuildWalks{local: local, purpose: purpose, walk: walk, last: map[uuid.UUID]walkRequest{}}
	w.bricks = local.NewController(name, w.carryOut)
	return w
}

// request has a brick walked once for each id, and reports whether it has been.
func (w *rebuildWalks) request(brick, id uuid.UUID) (done bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	o, due := w.last[brick].asked(id, time.Now())
	w.last[brick] = o
	if due {
		w.bricks.Wake(brick, controller.Background)
	}
	return o.done, o.err
}

// asked returns the course of the request with that id, and whether an attempt is to begin.
func (o walkRequest) asked(id uuid.UUID, now time.Time) (_ walkRequest, due bool) {
	if o.id != id {
		return walkRequest{id: id}, true
	}
	if o.retry.IsZero() || now.Before(o.retry) {
		return o, false
	}
	o.retry = time.Time{}
	return o, true
}

// ended notes an attempt's outcome. One that was interrupted has not failed, and is due again at once.
func (o walkRequest) ended(err error, now time.Time) walkRequest {
	switch {
	case err == nil:
		return walkRequest{id: o.id, done: true}
	case errors.Is(err, ondisk.ErrUnwanted):
		return walkRequest{id: o.id, retry: now}
	}
	return walkRequest{id: o.id, err: err, retry: now.Add(walkRetry)}
}

func (w *rebuildWalks) carryOut(ctx context.Context, id uuid.UUID) time.Duration {
	w.mu.Lock()
	o := w.last[id]
	w.mu.Unlock()
	place := func() (state.Brick, state.Subvol) {
		b, _, subvol, _ := w.local.Find(id)
		return b, subvol
	}
	b, subvol := place()
	var slots []string
	for _, slot := range subvol.At(state.Filling) {
		slots = append(slots, slot.Name)
	}
	err := w.walk(ctx, b, slots, func() bool {
		_, now := place()
		return ctx.Err() == nil && w.local.Table.Get(id).Online() && len(slots) > 0 && now.Rebuild.ID == subvol.Rebuild.ID
	})
	if err != nil {
		err = fmt.Errorf("%s: %w", w.purpose, err)
	}
	o = o.ended(err, time.Now())
	if o.err != nil {
		w.local.Log.WithField("brick", id).WithError(o.err).Warn("a rebuild waits for a walk through the brick, which failed")
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.last[id].id == o.id {
		w.last[id] = o
	}
	return 0
}

func (e env) blameAll(ctx context.Context, b state.Brick, slots []string, wanted func() bool) error {
	defer e.heals.HealNow(b.ID)
	return afr.BlameAll(ctx, b.Path, slots, wanted)
}

func (e env) relist(_ context.Context, b state.Brick, slots []string, wanted func() bool) error {
	found, err := healindex.Relist(b.Path, slots, wanted)
	if found > 0 {
		e.local.Log.WithField("brick", b.ID).WithField("files", found).Info("put files that a new brick lacks back into the backlog")
		e.heals.HealNow(b.ID)
	}
	return err
}
