// Package drain is what "peer drain" and "device drain" have in common.
package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cli"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/poll"
)

// Flags choose what a drain command does.
type Flags struct {
	status, cancel bool
	wait           poll.Flags
}

// Register gives cmd the flags, and returns it.
func (f *Flags) Register(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&f.status, "status", false, "only show how far the drain has come")
	cmd.Flags().BoolVar(&f.cancel, "cancel", false, "end the drain and allow new bricks again; moved bricks stay moved")
	f.wait.Register(cmd, "the drain is done")
	cmd.MarkFlagsMutuallyExclusive("status", "cancel")
	cmd.MarkFlagsMutuallyExclusive("wait", "cancel")
	return cmd
}

// Run starts, shows or cancels the drain of a device of peer or, if device is empty, of peer.
func Run(ctx context.Context, env cli.Env, flags Flags, peer api.Peer, device string) error {
	call := env.Client.StartDrain
	if flags.status {
		call = env.Client.Drain
	} else if flags.cancel {
		call = env.Client.CancelDrain
	}
	drain, err := call(ctx, peer.ID, device)
	if err == nil && flags.wait.Wait {
		drain, err = await(ctx, env, peer, device, flags.wait.Within)
	}
	if err != nil {
		return err
	}
	return env.Console.Show(drain, func(p *output.Printer) {
		p.Line("Drain of %s: %s; %s.", strings.TrimSuffix(peer.Name+":"+device, ":"), drain.State, drain.Message)
		var left []string
		for _, b := range drain.Bricks {
			if drain.State != api.DrainIdle {
				left = append(left, b.Volume+": "+b.Message)
			}
		}
		p.List("Bricks", left)
	})
}

func await(ctx context.Context, env cli.Env, peer api.Peer, device string, within time.Duration) (d api.Drain, err error) {
	err = env.Poller.Until(ctx, within, func(ctx context.Context) (ended bool, state string, err error) {
		d, err = env.Client.Drain(ctx, peer.ID, device)
		state = fmt.Sprintf("%s (%s)", d.State, d.Message)
		if i := slices.IndexFunc(d.Bricks, func(b api.DrainBrick) bool { return b.State == api.DrainBlocked }); i >= 0 {
			state += fmt.Sprintf("; %s: %s", d.Bricks[i].Volume, d.Bricks[i].Message)
		}
		return d.State == api.DrainDone || d.State == api.DrainIdle, state, err
	})
	if err == nil && d.State != api.DrainDone {
		err = errors.New("no drain is under way: it was cancelled, or never begun")
	}
	return d, err
}
