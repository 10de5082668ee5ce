// Package cluster is "glustercli cluster": the store, rollouts, backups and the check.
package cluster

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cli"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/phrase"
)

// Command returns "glustercli cluster".
func Command(build cli.Builder) *cobra.Command {
	return cli.Group("cluster", "Look after the store that holds the pool's state",
		checkCommand(build), unexplainedCommand(build),
		statusCommand(build), votersCommand(build), rolloutCommand(build), backupCommand(build))
}

func statusCommand(build cli.Builder) *cobra.Command {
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

func votersCommand(build cli.Builder) *cobra.Command {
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
