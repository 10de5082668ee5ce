package process

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
)

// Brick is a running brick: a process of its own, or its place in a shared one.
// For the latter, Done, Err, Started and Stop are about that place.
type Brick struct {
	*Process
	ID   uuid.UUID
	Path string
	Port int
	// Serializer is as the brick was started. See volfile.NeedsSerializer.
	Serializer bool
	// seat is nil for a brick with a process of its own.
	seat *seat
	// programs holds the names that Runner.Programs has found, by process.
	programs sync.Map
}

// SharedProcess returns the id of the brick's process, if that is a shared one.
func (b *Brick) SharedProcess() (id uuid.UUID, ok bool) {
	if b.seat == nil {
		return uuid.Nil, false
	}
	return b.seat.process.id, true
}

// Serving reports whether the brick is neither gone nor on its way in or out.
func (b *Brick) Serving() bool {
	ok := b.Process.Err() == nil
	if b.seat != nil {
		b.seat.process.locked(func() { ok = ok && b.seat.Stage == serving })
	}
	return ok
}

// Refer returns the brick's port for a client, and notes that one is on its way.
// It must not be called once Stop has been.
func (b *Brick) Refer() (port int) {
	if b.seat != nil {
		b.seat.process.locked(func() { b.seat.referred = time.Now() })
	}
	return b.Port
}

// Unsettled is closed if the brick must be stopped while its process lives on:
// because that has dropped it or, if it is still Serving, because it should
// move to another.
func (b *Brick) Unsettled() <-chan struct{} {
	if b.seat == nil {
		return nil
	}
	return b.seat.unsettled
}

// Started is when the brick began to serve.
func (b *Brick) Started() (at time.Time) {
	if b.seat == nil {
		return b.Process.Started()
	}
	b.seat.process.locked(func() { at = b.seat.Since })
	return at
}

// Done is closed when no process has anything of the brick.
func (b *Brick) Done() <-chan struct{} {
	if b.seat == nil {
		return b.Process.Done()
	}
	return b.seat.done
}

// Err is nil until Done is closed, and then says how the brick ended.
func (b *Brick) Err() error {
	switch {
	case b.seat == nil:
		return b.Process.Err()
	case b.seat.ended():
		return b.seat.cause
	}
	return nil
}

// Stop ends the brick, and waits until no process has anything of it. It may be
// called again after an error. A shared process ends with its last brick, and
// under its other bricks if it takes no orders.
func (b *Brick) Stop(ctx context.Context) error {
	if b.seat == nil {
		return b.Process.Stop(ctx)
	}
	return b.seat.stop(ctx)
}

// Connections asks a brick's process who is connected to the brick.
func (r *Runner) Connections(ctx context.Context, b *Brick) (found []rpc.Connection, err error) {
	if b.seat == nil {
		return rpc.Control{Socket: r.brickFiles(b.ID).socket}.Connections(ctx, b.Path)
	}
	err = b.seat.process.inTurn(ctx, func(ctx context.Context) error {
		found, err = b.seat.clients(ctx)
		return err
	})
	if err == nil && !b.Serving() {
		// The process would answer all the same, and name nobody.
		return nil, fmt.Errorf("the brick is leaving process %d", b.pid)
	}
	return found, err
}
