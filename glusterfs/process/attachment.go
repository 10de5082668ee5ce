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
	"github.com/bricklayer-storage/bricklayer/internal/proc"
)

const (
	// muxTimeout is how long a mux process may take to start or to answer
	// a request, and releasePatience how long to let go of a brick.
	muxTimeout, releaseTimeout = 20 * time.Second, 10 * time.Second
	// The pause between looks at a brick that is leaving grows between these.
	minPoll, maxPoll = time.Millisecond, 100 * time.Millisecond
)

// These mark a failure to attach a brick of which the process knows nothing.
var (
	errNotAsked = errors.New("the shared process is of no use")
	errClosed   = errors.New("the shared process takes no more bricks")
)

// attachment is one brick's place in a mux process. Mux.mu guards its Stage,
// Since, portGiven, disconnecting, disconnectSent, hook and overdue.
type attachment struct {
	entry
	process *muxProcess
	brick   *Brick
	// portGiven is when a client was last told the brick's port.
	portGiven time.Time
	// disconnecting is set while the process is to hang up on the brick's clients.
	disconnecting bool
	// disconnectSent is when it first fetched the volfile that says so.
	disconnectSent time.Time
	hook           hook
	// overdue is set if the process did not let go of the brick in time.
	overdue bool
	// evicted is closed when the brick should be stopped, whatever its record says.
	evicted chan struct{}
	evict   func()
	// cause is written before done is closed.
	cause error
	done  chan struct{}
}

// addAttachment is called with Mux.mu held.
func (p *muxProcess) addAttachment(e entry) *attachment {
	a := &attachment{entry: e, process: p, evicted: make(chan struct{}), done: make(chan struct{})}
	a.evict = sync.OnceFunc(func() { close(a.evicted) })
	a.brick = &Brick{Process: p.Process, ID: e.Brick, Path: e.Path, Port: p.port, Serializer: e.Shape.Serializer, attachment: a}
	p.attachments[e.Brick], p.usedPaths[e.Path] = a, true
	return a
}

// finish ends an attachment, unless it has ended. Mux.mu must be held.
func (a *attachment) finish(cause error) {
	if a.process.attachments[a.Brick] == a {
		delete(a.process.attachments, a.Brick)
		a.Stage, a.cause = gone, cause
		close(a.done)
	}
}

// roots is called with Mux.mu held.
func (p *muxProcess) roots() []string {
	var roots []string
	for _, a := range p.attachments {
		roots = append(roots, a.Root)
	}
	return roots
}

// hasAttachment is called with Mux.mu held.
func (p *muxProcess) hasAttachment(match func(*attachment) bool) bool {
	for _, a := range p.attachments {
		if match(a) {
			return true
		}
	}
	return false
}

func (p *muxProcess) locked(do func()) {
	p.mux.mu.Lock()
	defer p.mux.mu.Unlock()
	do()
}

func (p *muxProcess) control() rpc.Control {
	return rpc.Control{Socket: p.mux.runner.muxFiles(p.id).socket}
}

// volfileDir holds the volfiles of bricks while they are being attached.
func (p *muxProcess) volfileDir() string {
	return filepath.Join(p.mux.runner.config.RunDir, bricksDir, muxPrefix+p.id.String()+".orders")
}

func (a *attachment) volfilePath() string {
	return filepath.Join(a.process.volfileDir(), volfile.BrickID(a.Brick).String()+".vol")
}

// withControlLock gives a process one request at a time.
func (p *muxProcess) withControlLock(ctx context.Context, give func(context.Context) error) error {
	select {
	case p.controlLock <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer func() { <-p.controlLock }()
	ctx, cancel := context.WithTimeoutCause(ctx, muxTimeout, fmt.Errorf("no answer within %s", muxTimeout))
	defer cancel()
	return give(ctx)
}

// advance writes a stage to the attach log, and then takes it.
func (a *attachment) advance(to stage) (err error) {
	a.process.locked(func() {
		if a.Stage == gone {
			err = a.cause
			return
		}
		next := a.entry
		if next.Stage = to; to == serving {
			next.Since = time.Now()
		}
		if err = a.process.attachLog.add(next); err == nil {
			a.Stage, a.Since = next.Stage, next.Since
		}
	})
	return err
}

// attach attaches the brick. After any failure the process takes no more bricks:
// GlusterFS does not clear up after a brick that failed to start.
func (a *attachment) attach(ctx context.Context, text string) error {
	p := a.process
	refuse := func(err error) error {
		p.locked(func() { p.closed = true })
		return err
	}
	select {
	case <-p.ready:
	case <-a.done:
		return fmt.Errorf("%w: %w", errNotAsked, a.cause)
	case <-time.After(muxTimeout):
		return refuse(fmt.Errorf("%w: process %d did not sign in within %s", errNotAsked, p.pid, muxTimeout))
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return p.withControlLock(ctx, func(ctx context.Context) error {
		if err := a.requestAttach(ctx, text); err != nil {
			return refuse(err)
		}
		return nil
	})
}

func (a *attachment) requestAttach(ctx context.Context, text string) error {
	p := a.process
	var closed bool
	if p.locked(func() { closed = p.closed }); closed {
		return errClosed
	}
	if err := errors.Join(p.raiseFileLimit(), os.MkdirAll(p.volfileDir(), 0o700)); err != nil {
		return fmt.Errorf("%w: %w", errNotAsked, err)
	}
	if err := os.WriteFile(a.volfilePath(), []byte(text), 0o600); err != nil {
		return err
	}
	defer os.Remove(a.volfilePath()) // stop removes it again, and checks
	if err := a.advance(joining); err != nil {
		return fmt.Errorf("%w: %w", errNotAsked, err)
	}
	crash.Point("about to attach a brick")
	log := tailOf(p.mux.runner.muxFiles(p.id).log)
	// GlusterFS reads a meaning into some directory names, so it is shown few.
	file, _ := filepath.Rel(p.mux.runner.config.RunDir, a.volfilePath()) // both are absolute
	switch err := p.control().AttachBrick(ctx, file); {
	case errors.Is(err, rpc.ErrUnreachable):
		return fmt.Errorf("%w: %w", errNotAsked, errors.Join(err, a.withdraw()))
	case errors.Is(err, rpc.ErrRefused):
		return fmt.Errorf("process %d refused it: %s (see %s)", p.pid, log.cause(), log.path)
	case err != nil:
		return fmt.Errorf("attach it to process %d: %w", p.pid, p.explain(ctx, err))
	}
	crash.Point("attached a brick")
	return a.advance(serving)
}

// withdraw takes back a joining that the process never heard of.
func (a *attachment) withdraw() (err error) {
	a.process.locked(func() {
		left := a.entry
		left.Stage = gone
		if err = a.process.attachLog.add(left); err == nil && a.Stage != gone {
			a.Stage = reserved
		}
	})
	return err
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

func (a *attachment) ended() bool {
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}

// endProcess stops the brick with its whole process. why is for its neighbours.
func (a *attachment) endProcess(ctx context.Context, why error) error {
	p := a.process
	p.locked(func() {
		if p.closed = true; p.Err() == nil {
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
	for pause := minPoll; ; pause = min(2*pause, maxPoll) {
		held = slices.DeleteFunc(held, func(fd int) bool {
			target, _ := proc.Target(p.pid, fd) // released says whether an error meant that it was closed
			return !within(target, a.Root)
		})
		released := len(held) == 0 && a.released(seen)
		var end bool
		p.locked(func() {
			if a.overdue = a.overdue || (!released && time.Now().After(deadline)); a.overdue {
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
				a.finish(fmt.Errorf("process %d dropped the brick (see %s)", p.pid, p.mux.runner.muxFiles(p.id).log))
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
		case <-time.After(pause):
		}
	}
}

// released looks at all that the process has open. Unless the brick was seen
// under its root, it may be any that shows under another path. So the others
// that show so, as all those of a lazily unmounted disk do, are asked to leave.
func (a *attachment) released(seen bool) bool {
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
		return false
	}
	if seen || len(open.outside(roots)) == 0 {
		return true
	}
	for _, other := range others {
		if len(open.below(other.Root)) == 0 {
			other.evict()
		}
	}
	return false
}
