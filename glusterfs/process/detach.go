package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/internal/crash"
	"github.com/bricklayer-storage/bricklayer/internal/proc"
	"github.com/bricklayer-storage/bricklayer/internal/retry"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

const (
	// hangUpTimeout is how long a brick's connections get to go, once the
	// process was told. GlusterFS lists some for ever after they have closed.
	hangUpTimeout = time.Second
	// disconnectTimeout leaves time for a process to reconnect to a new daemon.
	disconnectTimeout = 5 * time.Second
	// arrivalTimeout is how long a client gets to connect to a brick, once it
	// was told the port. It needs milliseconds.
	arrivalTimeout = 2 * time.Second
)

// pollBackoff spaces the looks at a brick that is leaving.
func pollBackoff() retry.Backoff {
	return retry.Backoff{First: time.Millisecond, Max: 100 * time.Millisecond}
}

// stop returns nil only once the process holds nothing of the brick, or has
// ended. It may be called again after an error.
func (a *attachment) stop(ctx context.Context) error {
	p := a.process
	// Others that are still to be attached find another process.
	last := func() bool {
		return !p.hasAttachment(func(other *attachment) bool { return other != a && other.Stage != reserved })
	}
	var unknown, alone bool
	p.locked(func() {
		unknown, alone = a.Stage == reserved, last()
		if unknown && len(p.attachments) > 1 {
			a.finish(errors.New("the brick was never attached"))
		} else if unknown {
			p.closed = true
		}
	})
	switch {
	case a.ended():
		return nil
	case unknown:
		return a.endProcess(ctx, nil)
	}
	if err := a.advance(leaving); err != nil && !a.ended() {
		return err
	}
	if !alone {
		a.disconnectClients(ctx)
		a.awaitUnhooked(ctx)
	}

	var held []int
	var noReply error
	err := p.withControlLock(ctx, func(ctx context.Context) error {
		p.locked(func() {
			alone = last()
			// GlusterFS does not cope with a brick that comes as the last one goes.
			p.closed = p.closed || !p.hasAttachment(func(other *attachment) bool { return other.Stage == serving })
		})
		if alone {
			return nil
		}
		// A request to attach that is still on its way now fails. One that has
		// begun holds a lock for which the request to detach waits.
		if err := os.Remove(a.volfilePath()); err != nil && !os.IsNotExist(err) {
			return err
		}
		open, _ := descriptorsOf(p.pid) // with none found, awaitRelease takes more care
		held = open.below(a.Root)
		noReply = p.control().DetachBrick(ctx, a.Path)
		crash.Point("detached a brick")
		return nil
	})
	switch {
	case a.ended():
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("detach the brick from process %d: %w", p.pid, context.Cause(ctx))
	case err != nil:
		return err
	case alone:
		return a.endProcess(ctx, nil)
	case noReply != nil:
		return a.endProcess(ctx, fmt.Errorf("process %d took no orders, so it had to end for brick %s to stop: %w", p.pid, a.Brick, noReply))
	}
	return a.awaitRelease(ctx, held)
}

// clients lists the connections to the brick. The control lock must be held.
func (a *attachment) clients(ctx context.Context) ([]rpc.Connection, error) {
	all, err := a.process.control().Connections(ctx, a.process.id.String())
	return slices.DeleteFunc(all, func(c rpc.Connection) bool { return !a.Shape.Reaches(c.Translator) }), err
}

// disconnectClients has the process hang up on the brick's clients, and waits until they
// are gone. A detach would hang up too, but then waits for GlusterFS to free
// each connection, which it now and then never does if a request was under way.
// One that has closed before is not waited for.
//
// The process hangs up by rejecting everybody, and a mount that is rejected as
// it connects unmounts itself. So the brick must be out of the port map, and
// those who have just been told its port are first left time to arrive.
//
// It only makes the detach likelier to finish, so it gives up quietly.
func (a *attachment) disconnectClients(ctx context.Context) {
	p := a.process
	var arrived time.Time
	p.locked(func() { arrived = a.portGiven.Add(arrivalTimeout) })
	ctx, cancel := context.WithTimeout(ctx, max(0, time.Until(arrived))+disconnectTimeout)
	defer cancel()
	asked := false
	_ = pollBackoff().Until(ctx, func() (done bool, err error) {
		var clients []rpc.Connection
		err = p.withControlLock(ctx, func(ctx context.Context) (err error) {
			clients, err = a.clients(ctx)
			return err
		})
		if err != nil || len(clients) == 0 {
			return true, err
		}
		var sent time.Time
		p.locked(func() { sent = a.disconnectSent })
		if !sent.IsZero() && time.Since(sent) > hangUpTimeout {
			return true, nil
		}
		if !asked {
			if !wake.After(ctx, time.Until(arrived)) {
				return true, nil
			}
			asked = true
			p.locked(func() { a.disconnecting = true })
			p.announce()
		}
		return false, nil
	})
	if asked {
		p.locked(func() { a.disconnecting = false })
	}
}

// endProcess stops the brick with its whole process. why is for its neighbours.
func (a *attachment) endProcess(ctx context.Context, why error) error {
	p := a.process
	p.locked(func() {
		p.closed = true
		if p.Err() == nil {
			p.killed = why
		}
	})
	if err := p.Stop(ctx); err != nil {
		return err
	}
	<-a.done
	return nil
}

// awaitRelease waits until the process has closed all that it had of the
// brick. GlusterFS answers a request to detach before it has done anything.
//
// If that takes too long, only the end of the process can stop the brick. But
// a process with a thread stuck on a disk does not end, and none of its bricks
// could start again. So the others are first asked to move.
func (a *attachment) awaitRelease(ctx context.Context, held []int) error {
	p := a.process
	deadline, seen := time.Now().Add(releaseTimeout), len(held) > 0
	pause := pollBackoff().Pauses()
	for {
		held = slices.DeleteFunc(held, func(fd int) bool {
			target, _ := proc.Target(p.pid, fd) // released says whether an error meant that it was closed
			return !within(target, a.Root)
		})
		var released bool
		var inTheWay []*attachment
		if len(held) == 0 {
			released, inTheWay = a.released(seen)
		}
		for _, other := range inTheWay {
			other.evict()
		}
		var end bool
		p.locked(func() {
			a.overdue = a.overdue || (!released && time.Now().After(deadline))
			if a.overdue {
				p.closed = true
				for _, other := range p.attachments {
					other.evict()
				}
			}
			attached := func(other *attachment) bool { return other != a && other.Stage != reserved }
			switch {
			case !released:
				end = a.overdue && !p.hasAttachment(func(other *attachment) bool { return attached(other) && !other.overdue })
			case !p.hasAttachment(attached):
				end = true
			default:
				left := a.entry
				left.Stage = gone
				_ = p.attachLog.add(left) // at worst the next daemon stops the brick again
				a.finish(fmt.Errorf("process %d dropped the brick (see %s)", p.pid, p.files.Log))
			}
		})
		if end && !a.ended() {
			return a.endProcess(ctx, nil)
		}
		select {
		case <-a.done:
			return nil
		case <-ctx.Done():
			return fmt.Errorf("wait for process %d to let go of the brick: %w", p.pid, context.Cause(ctx))
		case <-time.After(pause()):
		}
	}
}

// released looks at all that the process has open. Unless the brick was seen
// under its root, it may be any that shows under another path. Then the others
// that show so, as all those of a lazily unmounted disk do, must leave before that
// can be told.
func (a *attachment) released(seen bool) (released bool, inTheWay []*attachment) {
	p := a.process
	var roots []string
	var others []*attachment
	p.locked(func() {
		roots = p.roots()
		for _, other := range p.attachments {
			if other.Stage == serving {
				others = append(others, other)
			}
		}
	})
	open, err := descriptorsOf(p.pid)
	if err != nil || len(open.below(a.Root)) > 0 {
		return false, nil
	}
	if seen || len(open.outside(roots)) == 0 {
		return true, nil
	}
	return false, slices.DeleteFunc(others, func(other *attachment) bool { return len(open.below(other.Root)) > 0 })
}
