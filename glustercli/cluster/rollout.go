package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cli"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/poll"
)

func rolloutCommand(build cli.Builder) *cobra.Command {
	var bricks, allowDowntime bool
	var flags poll.Flags
	cmd := build.Command("rollout", "Restart the daemons one at a time; bricks keep running unless --bricks", 0, 0,
		func(ctx context.Context, env cli.Env, _ []string) error {
			r, err := startRollout(ctx, env, bricks, allowDowntime)
			if err != nil {
				return fmt.Errorf("start the rollout: %w", err)
			}
			return showRollout(ctx, env, r, flags)
		})
	cmd.Flags().BoolVar(&bricks, "bricks", false, "restart the GlusterFS processes too, waiting for heal between peers")
	cmd.Flags().BoolVar(&allowDowntime, "allow-downtime", false, "with --bricks, accept a short outage of volumes that cannot spare a brick")
	cmd.AddCommand(build.Command("status", "Show how far the rollout has come", 0, 0,
		func(ctx context.Context, env cli.Env, _ []string) error {
			r, err := env.Client.Rollout(ctx)
			if err != nil {
				return fmt.Errorf("get the rollout: %w", err)
			}
			return showRollout(ctx, env, r, flags)
		}))
	flags.Register(cmd, "the rollout is done")
	return cmd
}

func startRollout(ctx context.Context, env cli.Env, bricks, allowDowntime bool) (api.Rollout, error) {
	switch {
	case bricks && allowDowntime:
		if err := env.Console.ConfirmInPerson("Restart every brick, with a short outage of the volumes that cannot spare one?"); err != nil {
			return api.Rollout{}, err
		}
		fallthrough
	case bricks:
		return env.Client.StartBrickRollout(ctx, allowDowntime)
	case allowDowntime:
		return api.Rollout{}, errors.New("--allow-downtime applies only with --bricks")
	}
	return env.Client.StartRollout(ctx)
}

// showRollout prints r, or with --wait the rollout as it has ended.
func showRollout(ctx context.Context, env cli.Env, r api.Rollout, flags poll.Flags) (err error) {
	if flags.Wait && (env.Console.Stale() || r.State == api.RolloutRunning || r.State == api.RolloutBlocked) {
		if r, err = awaitRollout(ctx, env, flags.Within); err != nil {
			return fmt.Errorf("wait for the rollout: %w", err)
		}
	}
	return env.Console.Done(r, "Rollout: %s", rolloutLine(r))
}

func awaitRollout(ctx context.Context, env cli.Env, within time.Duration) (r api.Rollout, err error) {
	err = env.Poller.Until(ctx, within, func(ctx context.Context) (ended bool, state string, err error) {
		r, err = env.Client.Rollout(ctx)
		return r.State == api.RolloutDone || r.State == api.RolloutIdle, rolloutLine(r), err
	})
	if err == nil && r.State != api.RolloutDone {
		err = fmt.Errorf("it did not finish, and is now %s", rolloutLine(r))
	}
	return r, err
}

func rolloutLine(r api.Rollout) string {
	if r.Message == "" {
		return string(r.State)
	}
	return fmt.Sprintf("%s (%s)", r.State, r.Message)
}
