package glustercli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cli"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/phrase"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/poll"
)

func clusterCommand(build cli.Builder) *cobra.Command {
	return cli.Group("cluster", "Look after the store that holds the pool's state",
		clusterCheck(build), clusterUnexplained(build),
		clusterStatusCommand(build), clusterVoters(build), clusterRollout(build), clusterBackup(build))
}

func clusterStatusCommand(build cli.Builder) *cobra.Command {
	return build.Command("status", "Show the store's quorum and each peer's part in it", 0, 0,
		func(ctx context.Context, env cli.Env, _ []string) error {
			s, err := env.Client.ClusterStatus(ctx)
			if err != nil {
				return fmt.Errorf("get the cluster's status: %w", err)
			}
			if s.Stale {
				env.Console.WarnStale()
			}
			return env.Console.Show(s, func(p *output.Printer) { printClusterStatus(p, s) })
		})
}

func printClusterStatus(p *output.Printer, s api.ClusterStatus) {
	voters := strconv.Itoa(s.Voters)
	if s.Voters != s.DesiredVoters {
		voters += fmt.Sprintf(" (%d wanted)", s.DesiredVoters)
	}
	// A daemon that names no format has the first.
	format := strconv.Itoa(max(1, s.Format))
	if s.FormatHeld != "" {
		format += fmt.Sprintf(" (not the newest: %s)", s.FormatHeld)
	}
	p.Table(output.Table{
		{"Voters:", voters},
		{"Fault tolerance:", strconv.Itoa(s.FaultTolerance)},
		{"Generation:", strconv.FormatUint(s.Generation, 10)},
		{"Format:", format},
	})

	conditions := output.Table{{"CONDITION", "STATUS", "REASON", "MESSAGE"}}
	for _, c := range s.Conditions {
		conditions.Add(string(c.Type), string(c.Status), c.Reason, c.Message)
	}
	p.Line("")
	p.Table(conditions)

	peers := output.Table{{"PEER", "STATE", "ROLE", "STATUS", "REASON", "VERSION", "GLUSTERFS"}}
	for _, m := range s.Members {
		// A member that is no peer has no state, and must be seen all the same.
		state, glusterFS := "", ""
		if i := slices.IndexFunc(s.Peers, func(p api.ClusterPeer) bool { return p.PeerID == m.PeerID }); i >= 0 {
			state, glusterFS = phrase.OnlineOffline(s.Peers[i].Online), s.Peers[i].GlusterFS
		}
		peers.Add(m.Name, state, string(m.Role), string(m.Status), m.Reason, m.Version, glusterFS)
	}
	for _, peer := range s.Peers {
		if !slices.ContainsFunc(s.Members, func(m api.Member) bool { return m.PeerID == peer.PeerID }) {
			peers.Add(peer.Name, phrase.OnlineOffline(peer.Online), "Client", "", "", peer.Version, peer.GlusterFS)
		}
	}
	p.Line("")
	p.Table(peers)
}

func clusterVoters(build cli.Builder) *cobra.Command {
	return build.Command("voters COUNT", "Set how many peers vote in the store: 1, 3 or 5", 1, 1,
		func(ctx context.Context, env cli.Env, args []string) error {
			count, err := strconv.Atoi(args[0])
			if err != nil {
				return fmt.Errorf("%q is not a number of voters: use 1, 3 or 5", args[0])
			}
			s, err := env.Client.SetVoters(ctx, count)
			if err != nil {
				return fmt.Errorf("set the voters to %d: %w", count, err)
			}
			return env.Console.Show(s, func(p *output.Printer) {
				printClusterStatus(p, s)
				if s.Voters != s.DesiredVoters {
					p.Line("\nThe change is recorded but not complete. Follow it with 'glustercli cluster status'.")
				}
			})
		})
}

func clusterRollout(build cli.Builder) *cobra.Command {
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
