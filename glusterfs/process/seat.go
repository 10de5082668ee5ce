package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/crash"
)

const (
	// sharedPatience is how long a shared process may take to start or to answer
	// an order, and releasePatience how long to let go of a brick.
	sharedPatience, releasePatience = 20 * time.Second, 10 * time.Second
	// The pause between looks at a brick that is leaving grows between these.
	minPoll, maxPoll = time.Millisecond, 100 * time.Millisecond
)

// These mark a failure to attach a brick of which the process knows nothing.
var (
	errNotAsked = errors.New("the shared process is of no use")
	errClosed   = errors.New("the shared process takes no more bricks")
)

// seat is one brick's place in a shared process. Sharing.mu guards its Stage,
// Since, referred, draining, told, hook and overdue.
type seat struct {
	entry
	process *shared
	brick   *Brick
	// referred is when a client was last told the brick's port.
	referred time.Time
	// draining is set while the process is to hang up on the brick's clients.
	draining bool
	// told is when it first fetched the volfile that says so.
	told time.Time
	hook hook
	// overdue is set if the process did not let go of the brick in time.
	overdue bool
	// unsettled is closed when the brick should be stopped, whatever its record says.
	unsettled chan struct{}
	unsettle  func()
	// cause is written before done is closed.
	cause error
	done  chan struct{}
}

// seat is called with Sharing.mu held.
func (p *shared) seat(e entry) *seat {
	st := &seat{entry: e, process: p, unsettled: make(chan struct{}), done: make(chan struct{})}
	st.unsettle = sync.OnceFunc(func() { close(st.unsettled) })
	st.brick = &Brick{Process: p.Process, ID: e.Brick, Path: e.Path, Port: p.port, Serializer: e.Shape.Serializer, seat: st}
	p.seats[e.Brick], p.visited[e.Path] = st, true
	return st
}

// vacate ends a seat, unless it has ended. Sharing.mu must be held.
func (st *seat) vacate(cause error) {
	if st.process.seats[st.Brick] == st {
		delete(st.process.seats, st.Brick)
		st.Stage, st.cause = gone, cause
		close(st.done)
	}
}

// roots is called with Sharing.mu held.
func (p *shared) roots() []string {
	var roots []string
	for _, st := range p.seats {
		roots = append(roots, st.Root)
	}
	return roots
}

// hasSeat is called with Sharing.mu held.
func (p *shared) hasSeat(match func(*seat) bool) bool {
	for _, st := range p.seats {
		if match(st) {
			return true
		}
	}
	return false
}

func (p *shared) locked(do func()) {
	p.sharing.mu.Lock()
	defer p.sharing.mu.Unlock()
	do()
}

func (p *shared) control() rpc.Control {
	return rpc.Control{Socket: p.sharing.runner.sharedFiles(p.id).socket}
}

// orderDir holds the volfiles of bricks while they are being attached.
func (p *shared) orderDir() string {
	return filepath.Join(p.sharing.runner.config.RunDir, bricksDir, sharedPrefix+p.id.String()+".orders")
}

func (st *seat) orderFile() string {
	return filepath.Join(st.process.orderDir(), volfile.BrickID(st.Brick).String()+".vol")
}

// inTurn gives a process one order at a time.
func (p *shared) inTurn(ctx context.Context, give func(context.Context) error) error {
	select {
	case p.turn <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer func() { <-p.turn }()
	ctx, cancel := context.WithTimeoutCause(ctx, sharedPatience, fmt.Errorf("no answer within %s", sharedPatience))
	defer cancel()
	return give(ctx)
}

// advance writes a stage to the roster, and then takes it.
func (st *seat) advance(to stage) (err error) {
	st.process.locked(func() {
		if st.Stage == gone {
			err = st.cause
			return
		}
		next := st.entry
		if next.Stage = to; to == serving {
			next.Since = time.Now()
		}
		if err = st.process.roster.add(next); err == nil {
			st.Stage, st.Since = next.Stage, next.Since
		}
	})
	return err
}

// join attaches the brick. After any failure the process takes no more bricks:
// GlusterFS does not clear up after a brick that failed to start.
func (st *seat) join(ctx context.Context, text string) error {
	p := st.process
	refuse := func(err error) error {
		p.locked(func() { p.closed = true })
		return err
	}
	select {
	case <-p.ready:
	case <-st.done:
		return fmt.Errorf("%w: %w", errNotAsked, st.cause)
	case <-time.After(sharedPatience):
		return refuse(fmt.Errorf("%w: process %d did not sign in within %s", errNotAsked, p.pid, sharedPatience))
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return p.inTurn(ctx, func(ctx context.Context) error {
		if err := st.order(ctx, text); err != nil {
			return refuse(err)
		}
		return nil
	})
}

func (st *seat) order(ctx context.Context, text string) error {
	p := st.process
	var closed bool
	if p.locked(func() { closed = p.closed }); closed {
		return errClosed
	}
	if err := errors.Join(p.raiseFileLimit(), os.MkdirAll(p.orderDir(), 0o700)); err != nil {
		return fmt.Errorf("%w: %w", errNotAsked, err)
	}
	if err := os.WriteFile(st.orderFile(), []byte(text), 0o600); err != nil {
		return err
	}
	defer os.Remove(st.orderFile()) // stop removes it again, and checks
	if err := st.advance(joining); err != nil {
		return fmt.Errorf("%w: %w", errNotAsked, err)
	}
	crash.Point("about to attach a brick")
	log := tailOf(p.sharing.runner.sharedFiles(p.id).log)
	// GlusterFS reads a meaning into some directory names, so it is shown few.
	file, _ := filepath.Rel(p.sharing.runner.config.RunDir, st.orderFile()) // both are absolute
	switch err := p.control().AttachBrick(ctx, file); {
	case errors.Is(err, rpc.ErrUnreachable):
		return fmt.Errorf("%w: %w", errNotAsked, errors.Join(err, st.withdraw()))
	case errors.Is(err, rpc.ErrRefused):
		return fmt.Errorf("process %d refused it: %s (see %s)", p.pid, log.cause(), log.path)
	case err != nil:
		return fmt.Errorf("attach it to process %d: %w", p.pid, p.explain(ctx, err))
	}
	crash.Point("attached a brick")
	return st.advance(serving)
}

// withdraw takes back a joining that the process never heard of.
func (st *seat) withdraw() (err error) {
	st.process.locked(func() {
		left := st.entry
		left.Stage = gone
		if err = st.process.roster.add(left); err == nil && st.Stage != gone {
			st.Stage = reserved
		}
	})
	return err
}

// stop returns nil only once the process holds nothing of the brick, or has
// ended. It may be called again after an error.
func (st *seat) stop(ctx context.Context) error {
	p := st.process
	// Others that are still to be attached find another process.
	last := func() bool {
		return !p.hasSeat(func(other *seat) bool { return other != st && other.Stage != reserved })
	}
	var unknown, alone bool
	p.locked(func() {
		unknown, alone = st.Stage == reserved, last()
		if unknown && len(p.seats) > 1 {
			st.vacate(errors.New("the brick was never attached"))
		} else if unknown {
			p.closed = true
		}
	})
	switch {
	case st.ended():
		return nil
	case unknown:
		return st.endProcess(ctx, nil)
	}
	if err := st.advance(leaving); err != nil && !st.ended() {
		return err
	}
	if !alone {
		st.drain(ctx)
		st.awaitUnhooked(ctx)
	}

	var held []int
	var deaf error
	err := p.inTurn(ctx, func(ctx context.Context) error {
		p.locked(func() {
			alone = last()
			// GlusterFS does not cope with a brick that comes as the last one goes.
			p.closed = p.closed || !p.hasSeat(func(other *seat) bool { return other.Stage == serving })
		})
		if alone {
			return nil
		}
		// An order to attach that is still on its way now fails. One that has
		// begun holds a lock for which the order to detach waits.
		if err := os.Remove(st.orderFile()); err != nil && !os.IsNotExist(err) {
			return err
		}
		open, _ := descriptorsOf(p.pid) // with none found, awaitRelease takes more care
		held = open.below(st.Root)
		deaf = p.control().DetachBrick(ctx, st.Path)
		crash.Point("detached a brick")
		return nil
	})
	switch {
	case st.ended():
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("detach the brick from process %d: %w", p.pid, context.Cause(ctx))
	case err != nil:
		return err
	case alone:
		return st.endProcess(ctx, nil)
	case deaf != nil:
		return st.endProcess(ctx, fmt.Errorf("process %d took no orders, so it had to end for brick %s to stop: %w", p.pid, st.Brick, deaf))
	}
	return st.awaitRelease(ctx, held)
}

func (st *seat) ended() bool {
	select {
	case <-st.done:
		return true
	default:
		return false
	}
}

// endProcess stops the brick with its whole process. why is for its neighbours.
func (st *seat) endProcess(ctx context.Context, why error) error {
	p := st.process
	p.locked(func() {
		if p.closed = true; p.Err() == nil {
			p.killed = why
		}
	})
	if err := p.Stop(ctx); err != nil {
		return err
	}
	<-st.done
	return nil
}

// awaitRelease waits until the process has closed all that it had of the
// brick. GlusterFS answers an order to detach before it has done anything.
//
// If that takes too long, only the end of the process can stop the brick. But
// a process with a thread stuck on a disk does not end, and none of its bricks
// could start again. So the others are first asked to move.
func (st *seat) awaitRelease(ctx context.Context, held []int) error {
	p := st.process
	deadline, seen := time.Now().Add(releasePatience), len(held) > 0
	for pause := minPoll; ; pause = min(2*pause, maxPoll) {
		held = slices.DeleteFunc(held, func(fd int) bool {
			target, _ := targetOf(p.pid, fd) // released says whether an error meant that it was closed
			return !within(target, st.Root)
		})
		released := len(held) == 0 && st.released(seen)
		var end bool
		p.locked(func() {
			if st.overdue = st.overdue || (!released && time.Now().After(deadline)); st.overdue {
				p.closed = true
				for _, other := range p.seats {
					other.unsettle()
				}
			}
			attached := func(other *seat) bool { return other != st && other.Stage != reserved }
			switch {
			case !released:
				end = st.overdue && !p.hasSeat(func(other *seat) bool { return attached(other) && !other.overdue })
			case !p.hasSeat(attached):
				end = true
			default:
				left := st.entry
				left.Stage = gone
				_ = p.roster.add(left) // at worst the next daemon stops the brick again
				st.vacate(fmt.Errorf("process %d dropped the brick (see %s)", p.pid, p.sharing.runner.sharedFiles(p.id).log))
			}
		})
		if end && !st.ended() {
			return st.endProcess(ctx, nil)
		}
		select {
		case <-st.done:
			return nil
		case <-ctx.Done():
			return fmt.Errorf("wait for process %d to let go of the brick: %w", p.pid, context.Cause(ctx))
		case <-time.After(pause):
		}
	}
}

// released looks at all that the process has open. Unless the brick was seen
// under its root, it may be any that shows under another path. So the others
// that show so, as all those of a lazily unmounted disk do, are asked to leave.
func (st *seat) released(seen bool) bool {
	p := st.process
	var roots []string
	var others []*seat
	p.locked(func() {
		roots = p.roots()
		for _, other := range p.seats {
			if other.Stage == serving {
				others = append(others, other)
			}
		}
	})
	open, err := descriptorsOf(p.pid)
	if err != nil || len(open.below(st.Root)) > 0 {
		return false
	}
	if seen || len(open.astray(roots)) == 0 {
		return true
	}
	for _, other := range others {
		if len(open.below(other.Root)) == 0 {
			other.unsettle()
		}
	}
	return false
}
