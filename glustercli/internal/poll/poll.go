// Package poll waits for the pool to reach a goal, through restarts of its
// daemons and losses of quorum.
package poll

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/connect"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/console"
	"github.com/bricklayer-storage/bricklayer/internal/retry"
)

// Poller repeats a question to the pool.
type Poller struct {
	Client  *client.Client
	Console *console.Console
	// Interval is the pause between two questions.
	Interval time.Duration
}

// Check looks once at what is waited for, and describes it in a line.
type Check func(ctx context.Context) (reached bool, state string, err error)

// Until repeats check until a peer with quorum says that the goal is reached, and
// shows each state as progress. A zero within has no limit.
func (p Poller) Until(ctx context.Context, within time.Duration, check Check) error {
	w := &lineWatcher{
		check: check,
		began: time.Now(),
		shown: progress{out: p.Console.Stderr, width: p.Console.Terminal.Width, last: noAnswer},
	}
	defer w.shown.erase()
	return p.Watch(ctx, within, w)
}

// Watcher is a wait that shows its own progress.
type Watcher interface {
	// Ask asks the pool once, and keeps the answer.
	Ask(ctx context.Context) error
	// Answered judges that answer, which came from a peer with quorum, and describes
	// it in a line. An error ends the wait.
	Answered() (reached bool, state string, err error)
	// Unanswered says why there was no such answer.
	Unanswered(why string)
}

const noAnswer = "no answer"

// Watch has w ask until its goal is reached. It outlasts a daemon that is away or
// has no quorum. A zero within has no limit.
func (p Poller) Watch(ctx context.Context, within time.Duration, w Watcher) error {
	if within < 0 {
		return fmt.Errorf("--within %s is negative", within)
	}
	if within > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, within, fmt.Errorf("gave up after %s", within))
		defer cancel()
	}
	// Progress says when there is no quorum.
	p.Console.MuteStale()
	last := noAnswer
	err := retry.Backoff{First: p.Interval, Max: p.Interval}.Until(ctx, func() (reached bool, err error) {
		stale := false
		err = w.Ask(client.OnStale(ctx, func() { stale = true }))
		switch {
		case err != nil && ctx.Err() != nil:
			return false, ctx.Err()
		case err != nil && !connect.Temporary(err):
			return false, err
		case err != nil:
			last = err.Error()
		case stale:
			last = "the peer that answered has no quorum"
		default:
			reached, last, err = w.Answered()
			return reached, err
		}
		w.Unanswered(last)
		if stale {
			p.Client.ChooseEndpoint(ctx)
		}
		return false, nil
	})
	if err != nil && errors.Is(err, ctx.Err()) {
		return fmt.Errorf("%w; last seen: %s", context.Cause(ctx), last)
	}
	return err
}

// lineWatcher shows the states of a check in one line.
type lineWatcher struct {
	check Check
	began time.Time
	shown progress

	// reached and state are the latest answer.
	reached bool
	state   string
}

func (w *lineWatcher) Ask(ctx context.Context) (err error) {
	w.reached, w.state, err = w.check(ctx)
	return err
}

func (w *lineWatcher) Answered() (reached bool, state string, err error) {
	if !w.reached {
		w.shown.update(w.state, time.Since(w.began))
	}
	return w.reached, w.state, nil
}

func (w *lineWatcher) Unanswered(why string) { w.shown.update(why, time.Since(w.began)) }
