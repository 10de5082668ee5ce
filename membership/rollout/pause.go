package rollout

import (
	"context"
	"errors"
	"time"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// ErrNotDue says that the rollout is paused, or no longer waits for this restart.
// It needs no retry, since the next change of the rollout or its job wakes the restarter.
var ErrNotDue = errors.New("the restart is not due")

// Paused reports whether an operator has paused the rollout. Its job goes by the
// pool's id, since a change of scope gives the rollout another.
func Paused(snap *store.Snapshot) bool { return snap.Paused(state.JobRollout, snap.Pool().ID) }

// BeginRestart is the last step before a daemon or its bricks restart. The checks
// before it can take a minute, and a pause that landed meanwhile still counts.
// The time that the peer has to come back runs from here.
func BeginRestart(ctx context.Context, records *store.Store, due func(*store.Snapshot) bool) error {
	_, err := records.Update(ctx, func(c *store.Change) error {
		if c.Paused(state.JobRollout, c.Pool().ID) || !due(c.Snapshot) {
			return ErrNotDue
		}
		r, _ := c.Rollout()
		r.Since = time.Now()
		c.Put(r)
		return nil
	})
	return err
}
