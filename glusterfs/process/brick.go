package process

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
)

// Brick is a running brick: a process of its own, or its place in a mux process.
// For the latter, Done, Err, Started and Stop are about that place.
type Brick struct {
	*Process
	ID   uuid.UUID
	Path string
	Port int
	// Serializer is as the brick was started. See volfile.NeedsSerializer.
	Serializer bool
	// attachment is nil for a brick with a process of its own.
	attachment *attachment
	// programs holds the names that Runner.Programs has found, by process.
	programs sync.Map
}

// MuxID returns the id of the brick's process, if that is a mux process.
func (b *Brick) MuxID() (id uuid.UUID, ok bool) {
	if b.attachment == nil {
		return uuid.Nil, false
	}
	return b.attachment.process.id, true
}

// Serving reports whether the brick is neither gone nor on its way in or out.
func (b *Brick) Serving() bool {
	ok := b.Process.Err() == nil
	if b.attachment != nil {
		b.attachment.process.locked(func() { ok = ok && b.attachment.Stage == serving })
	}
	return ok
}

// PortForClient returns the brick's port for a client, and notes that one is on its way.
// It must not be called once Stop has been.
func (b *Brick) PortForClient() (port int) {
	if b.attachment != nil {
		b.attachment.process.locked(func() { b.attachment.portGiven = time.Now() })
	}
	return b.Port
}

// Evicted is closed if the brick must be stopped while its process lives on:
// because that has dropped it or, if it is still Serving, because it should
// move to another.
func (b *Brick) Evicted() <-chan struct{} {
	if b.attachment == nil {
		return nil
	}
	return b.attachment.evicted
}

// Started is when the brick began to serve.
func (b *Brick) Started() (at time.Time) {
	if b.attachment == nil {
		return b.Process.Started()
	}
	b.attachment.process.locked(func() { at = b.attachment.Since })
	return at
}

// Done is closed when no process has anything of the brick.
func (b *Brick) Done() <-chan struct{} {
	if b.attachment == nil {
		return b.Process.Done()
	}
	return b.attachment.done
}

// Err is nil until Done is closed, and then says how the brick ended.
func (b *Brick) Err() error {
	switch {
	case b.attachment == nil:
		return b.Process.Err()
	case b.attachment.ended():
		return b.attachment.cause
	}
	return nil
}

// Stop ends the brick, and waits until no process has anything of it. It may be
// called again after an error. A mux process ends with its last brick, and
// under its other bricks if it does not answer.
func (b *Brick) Stop(ctx context.Context) error {
	if b.attachment == nil {
		return b.Process.Stop(ctx)
	}
	return b.attachment.stop(ctx)
}

// Connections asks a brick's process who is connected to the brick.
func (r *Runner) Connections(ctx context.Context, b *Brick) (found []rpc.Connection, err error) {
	if b.attachment == nil {
		return rpc.Control{Socket: r.brickFiles(b.ID).socket}.Connections(ctx, b.Path)
	}
	err = b.attachment.process.withControlLock(ctx, func(ctx context.Context) error {
		found, err = b.attachment.clients(ctx)
		return err
	})
	if err == nil && !b.Serving() {
		// The process would answer all the same, and name nobody.
		return nil, fmt.Errorf("the brick is leaving process %d", b.pid)
	}
	return found, err
}
