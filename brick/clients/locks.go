package clients

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
)

// lockTimeout is how long a report waits for the locks of one brick.
const lockTimeout = 5 * time.Second

// Locks lists the locks that clients hold on this peer's bricks.
type Locks struct {
	local status.Local
	reads singleflight.Group
}

// NewLocks returns a Locks.
func NewLocks(local status.Local) *Locks { return &Locks{local: local} }

// List adds to a report the locks of its running bricks. Only a file that a
// brick has open can have any.
func (l *Locks) List(ctx context.Context, snap *store.Snapshot, report wire.Report) {
	open := map[int]process.OpenFiles{}
	for id, shown := range report.Bricks {
		b, _ := snap.Brick(l.local.Ref(id))
		v, _, placed := status.PlaceOf(snap, b)
		if !placed || !shown.Online {
			continue
		}
		var err error
		if _, read := open[shown.PID]; !read {
			open[shown.PID], err = process.OpenFilesOf(shown.PID)
		}
		shown.Locks = &wire.Locks{}
		if err != nil {
			delete(open, shown.PID)
		} else {
			shown.Locks.Held, err = l.locksOf(ctx, v, b, shown.Port, open[shown.PID])
		}
		if err != nil {
			shown.Locks.Error = err.Error()
		}
		report.Bricks[id] = shown
	}
}

// locksOf gives up on a disk that hangs, which then keeps one thread.
func (l *Locks) locksOf(ctx context.Context, v state.Volume, b state.Brick, port int, open process.OpenFiles) ([]wire.Lock, error) {
	read := l.reads.DoChan(b.ID.String(), func() (any, error) {
		// Others may join, so the read does not end with its first caller.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lockTimeout)
		defer cancel()
		files, err := open.In(b.Path)
		if err != nil || len(files) == 0 {
			return nil, err
		}
		locks, err := status.SlotClient(v, b, port).Locks(ctx, files)
		for i, lock := range locks {
			locks[i].Path = ondisk.Identify(b.Path, wire.File{GFID: lock.ID.File}).Path
		}
		return locks, err
	})
	select {
	case result := <-read:
		locks, _ := result.Val.([]wire.Lock)
		return locks, result.Err
	case <-time.After(lockTimeout):
		return nil, fmt.Errorf("the brick did not answer within %s", lockTimeout)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
