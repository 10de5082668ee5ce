package glustercli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cli"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/diagnosis"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/poll"
)

func volumeWait(build cli.Builder) *cobra.Command {
	var wanted string
	var within time.Duration
	cmd := build.Command("wait VOLUME", "Wait until a volume has a given health", 1, 1,
		func(ctx context.Context, env cli.Env, args []string) error {
			statuses := diagnosis.HealthStatuses()
			i := slices.IndexFunc(statuses, func(s api.HealthStatus) bool { return strings.EqualFold(string(s), wanted) })
			if i < 0 {
				return fmt.Errorf("--for %q is not a health status: use Healthy, Healing, Degraded or Unavailable", wanted)
			}
			v, err := awaitHealth(ctx, env, args[0], statuses[i], within)
			if err != nil {
				return err
			}
			return env.Console.Done(v, "Volume %s is %s.", v.Name, v.Health.Status)
		})
	cmd.Flags().StringVar(&wanted, "for", string(api.HealthHealthy), "`HEALTH` to wait for: Healthy, Healing, Degraded or Unavailable")
	poll.AddWithin(cmd, &within)
	return cmd
}

func awaitHealth(ctx context.Context, env cli.Env, name string, wanted api.HealthStatus, within time.Duration) (v api.Volume, err error) {
	err = env.Poller.Until(ctx, within, func(ctx context.Context) (reached bool, state string, err error) {
		v, err = env.Client.Volume(ctx, name)
		return v.Health.Status == wanted, healthLine(v.Health), err
	})
	if err != nil {
		return v, fmt.Errorf("wait for volume %s to be %s: %w", name, wanted, err)
	}
	return v, nil
}
