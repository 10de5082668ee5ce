package volume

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
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/health"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/poll"
)

func waitCommand(build cli.Builder) *cobra.Command {
	var wanted string
	var within time.Duration
	cmd := build.Command("wait VOLUME", "Wait until a volume has a given health", 1, 1,
		func(ctx context.Context, env cli.Env, args []string) error {
			statuses := diagnosis.HealthStatuses()
			i := slices.IndexFunc(statuses, func(s api.HealthStatus) bool { return strings.EqualFold(string(s), wanted) })
			if i < 0 {
				return fmt.Errorf("--for %q is not a health status: use Healthy, Healing, Degraded or Unavailable", wanted)
			}
			v, err := health.Await(ctx, env, args[0], statuses[i], within)
			if err != nil {
				return err
			}
			return env.Console.Done(v, "Volume %s is %s.", v.Name, v.Health.Status)
		})
	cmd.Flags().StringVar(&wanted, "for", string(api.HealthHealthy), "`HEALTH` to wait for: Healthy, Healing, Degraded or Unavailable")
	poll.AddWithin(cmd, &within)
	return cmd
}
