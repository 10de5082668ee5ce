package glustercli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api/client"
)

// check looks once at what is waited for, and describes it in a line.
type check func(ctx context.Context) (reached bool, state string, err error)

func withinFlag(cmd *cobra.Command, within *time.Duration) {
	cmd.PersistentFlags().DurationVar(within, "within", 0, "fail after waiting this long, such as 90s or 10m (default no limit)")
}

// waitFlags are those of a command that starts long work.
type waitFlags struct {
	wait   bool
	within time.Duration
}

func (w *waitFlags) declare(cmd *cobra.Command, until string) {
	cmd.PersistentFlags().BoolVar(&w.wait, "wait", false, "show progress until "+until)
	withinFlag(cmd, &w.within)
	cmd.PersistentPreRunE = func(*cobra.Command, []string) error {
		if w.within != 0 && !w.wait {
			return errors.New("--within applies only with --wait")
		}
		return nil
	}
}

// poll repeats look until a peer with quorum says that the goal is reached, and
// shows each state as progress. It outlasts a daemon that is away or has no
// quorum. A zero within has no limit.
func (a *app) poll(ctx context.Context, within time.Duration, look check) error {
	if within < 0 {
		return fmt.Errorf("--within %s is negative", within)
	}
	if within > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, within, fmt.Errorf("gave up after %s", within))
		defer cancel()
	}
	shown := progress{out: a.stderr, width: a.terminal.width, last: "no answer"}
	defer shown.erase()
	// Progress says when there is no quorum.
	a.stale = true
	for began := time.Now(); ctx.Err() == nil; {
		stale := false
		reached, state, err := look(client.OnStale(ctx, func() { stale = true }))
		switch {
		case err != nil && ctx.Err() != nil:
			continue
		case err != nil && !temporary(err):
			return err
		case err != nil:
			state = err.Error()
		case stale:
			state = "the peer that answered has no quorum"
		case reached:
			return nil
		}
		shown.update(state, time.Since(began))
		if stale {
			a.client.ChooseEndpoint(ctx)
		}
		select {
		case <-ctx.Done():
		case <-time.After(a.pollInterval):
		}
	}
	return fmt.Errorf("%w; last seen: %s", context.Cause(ctx), shown.last)
}

// temporary reports whether a failed read could succeed if it is repeated.
func temporary(err error) bool {
	if status := client.StatusOf(err); status != 0 {
		return status >= http.StatusInternalServerError && status != http.StatusNotImplemented
	}
	return !errors.Is(err, client.ErrInvalidName) && tlsAdvice(err) == ""
}
