package glustercli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/peerlist"
)

// drainFlags choose what a drain command does.
type drainFlags struct {
	status, cancel bool
	waitFlags
}

func (f *drainFlags) declare(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&f.status, "status", false, "only show how far the drain has come")
	cmd.Flags().BoolVar(&f.cancel, "cancel", false, "end the drain and allow new bricks again; moved bricks stay moved")
	f.waitFlags.declare(cmd, "the drain is done")
	cmd.MarkFlagsMutuallyExclusive("status", "cancel")
	cmd.MarkFlagsMutuallyExclusive("wait", "cancel")
	return cmd
}

func (a *app) peerDrain() *cobra.Command {
	var flags drainFlags
	return flags.declare(a.command("drain PEER", "Move a peer's bricks and its vote to other peers", 1, 1,
		func(ctx context.Context, args []string) error {
			peer, err := peerlist.FetchOne(ctx, a.client, args[0])
			if err != nil {
				return err
			}
			if err := a.drain(ctx, flags, peer, ""); err != nil {
				return fmt.Errorf("drain peer %s: %w", peer.Name, err)
			}
			return nil
		}))
}

func (a *app) deviceDrain() *cobra.Command {
	var flags drainFlags
	return flags.declare(a.deviceAction("drain", "Move a device's bricks to other devices",
		func(ctx context.Context, peer api.Peer, device string) error {
			return a.drain(ctx, flags, peer, device)
		}))
}

func (a *app) drain(ctx context.Context, flags drainFlags, peer api.Peer, device string) error {
	call := a.client.StartDrain
	if flags.status {
		call = a.client.Drain
	} else if flags.cancel {
		call = a.client.CancelDrain
	}
	drain, err := call(ctx, peer.ID, device)
	if err == nil && flags.wait {
		drain, err = a.awaitDrain(ctx, peer, device, flags.within)
	}
	if err != nil {
		return err
	}
	return a.show(drain, func(p *output.Printer) {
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

func (a *app) awaitDrain(ctx context.Context, peer api.Peer, device string, within time.Duration) (d api.Drain, err error) {
	err = a.poll(ctx, within, func(ctx context.Context) (ended bool, state string, err error) {
		d, err = a.client.Drain(ctx, peer.ID, device)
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
