package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/crash"
)

const (
	// muxTimeout is how long a mux process may take to start or to answer
	// a request, and releaseTimeout how long to let go of a brick.
	muxTimeout, releaseTimeout = 20 * time.Second, 10 * time.Second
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

// finish ends an attachment, unless it has ended. Mux.mu must be held.
func (a *attachment) finish(cause error) {
	if a.process.attachments[a.Brick] == a {
		delete(a.process.attachments, a.Brick)
		a.Stage, a.cause = gone, cause
		close(a.done)
	}
}

func (a *attachment) volfilePath() string {
	return filepath.Join(a.process.volfileDir(), volfile.BrickID(a.Brick).String()+".vol")
}

// advance writes a stage to the attach log, and then takes it.
func (a *attachment) advance(to stage) (err error) {
	a.process.locked(func() {
		if a.Stage == gone {
			err = a.cause
			return
		}
		next := a.entry
		next.Stage = to
		if to == serving {
			next.Since = time.Now()
		}
		if err = a.process.attachLog.add(next); err == nil {
			a.Stage, a.Since = next.Stage, next.Since
		}
	})
	return err
}

// attach gives the brick to its process. After any failure the process takes no more bricks:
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
	p.locked(func() { closed = p.closed })
	if closed {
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
	log := tailOf(p.files.Log)
	// GlusterFS reads a meaning into some directory names, so it is shown few.
	file, _ := filepath.Rel(p.runDir, a.volfilePath()) // both are absolute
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

func (a *attachment) ended() bool {
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}
