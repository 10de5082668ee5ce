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
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/phrase"
)

func (a *app) clusterCommand() *cobra.Command {
	return group("cluster", "Look after the store that holds the pool's state",
		a.clusterCheck(), a.clusterUnexplained(),
		a.clusterStatus(), a.clusterVoters(), a.clusterRollout(), a.clusterBackup())
}

func (a *app) clusterStatus() *cobra.Command {
	return a.command("status", "Show the store's quorum and each peer's part in it", 0, 0,
		func(ctx context.Context, _ []string) error {
			s, err := a.client.ClusterStatus(ctx)
			if err != nil {
				return fmt.Errorf("get the cluster's status: %w", err)
			}
			if s.Stale {
				a.warnStale()
			}
			return a.show(s, func(p *output.Printer) { printClusterStatus(p, s) })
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

func (a *app) clusterVoters() *cobra.Command {
	return a.command("voters COUNT", "Set how many peers vote in the store: 1, 3 or 5", 1, 1,
		func(ctx context.Context, args []string) error {
			count, err := strconv.Atoi(args[0])
			if err != nil {
				return fmt.Errorf("%q is not a number of voters: use 1, 3 or 5", args[0])
			}
			s, err := a.client.SetVoters(ctx, count)
			if err != nil {
				return fmt.Errorf("set the voters to %d: %w", count, err)
			}
			return a.show(s, func(p *output.Printer) {
				printClusterStatus(p, s)
				if s.Voters != s.DesiredVoters {
					p.Line("\nThe change is recorded but not complete. Follow it with 'glustercli cluster status'.")
				}
			})
		})
}

func (a *app) clusterRollout() *cobra.Command {
	var bricks, allowDowntime bool
	var flags waitFlags
	// report runs first and prints its answer, or with --wait the final one.
	report := func(ctx context.Context, what string, first func(context.Context) (api.Rollout, error)) error {
		r, err := first(ctx)
		if err != nil {
			return fmt.Errorf("%s the rollout: %w", what, err)
		}
		if flags.wait && (a.stale || r.State == api.RolloutRunning || r.State == api.RolloutBlocked) {
			if r, err = a.awaitRollout(ctx, flags.within); err != nil {
				return fmt.Errorf("wait for the rollout: %w", err)
			}
		}
		return a.done(r, "Rollout: %s", rolloutLine(r))
	}
	start := func(ctx context.Context) (api.Rollout, error) {
		switch {
		case bricks && allowDowntime:
			if err := a.confirmInPerson("Restart every brick, with a short outage of the volumes that cannot spare one?"); err != nil {
				return api.Rollout{}, err
			}
			fallthrough
		case bricks:
			return a.client.StartBrickRollout(ctx, allowDowntime)
		case allowDowntime:
			return api.Rollout{}, errors.New("--allow-downtime applies only with --bricks")
		}
		return a.client.StartRollout(ctx)
	}
	cmd := a.command("rollout", "Restart the daemons one at a time; bricks keep running unless --bricks", 0, 0,
		func(ctx context.Context, _ []string) error { return report(ctx, "start", start) })
	cmd.Flags().BoolVar(&bricks, "bricks", false, "restart the GlusterFS processes too, waiting for heal between peers")
	cmd.Flags().BoolVar(&allowDowntime, "allow-downtime", false, "with --bricks, accept a short outage of volumes that cannot spare a brick")
	cmd.AddCommand(a.command("status", "Show how far the rollout has come", 0, 0,
		func(ctx context.Context, _ []string) error { return report(ctx, "get", a.client.Rollout) }))
	flags.declare(cmd, "the rollout is done")
	return cmd
}

func (a *app) awaitRollout(ctx context.Context, within time.Duration) (r api.Rollout, err error) {
	err = a.poll(ctx, within, func(ctx context.Context) (ended bool, state string, err error) {
		r, err = a.client.Rollout(ctx)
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
