package volume

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cli"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/connect"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/health"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/peerlist"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/phrase"
	"github.com/bricklayer-storage/bricklayer/glustercli/volume/option"
)

func createCommand(build cli.Builder) *cobra.Command {
	var flags createFlags
	cmd := build.Command("create VOLUME {--size SIZE | PEER:PATH...}", "Create a volume of a size, or from directories", 1, cli.Unlimited,
		func(ctx context.Context, env cli.Env, args []string) error {
			name, bricks, err := flags.takeBareWords(args)
			if err != nil {
				return err
			}
			if err := flags.checkForm(bricks); err != nil {
				return err
			}
			if flags.set.Changed("stripe") {
				env.Console.Stderr.Line("Warning: --stripe has no effect. GlusterFS no longer has striped volumes.")
			}
			peers, err := peerlist.Fetch(ctx, env.Client)
			if err != nil {
				return err
			}
			req, err := flags.request(name, bricks, peers)
			if err != nil {
				return err
			}
			if flags.dryRun {
				return planVolume(ctx, env, req, peers)
			}
			return createVolume(ctx, env, req, peers, flags.start)
		})
	cmd.Example = `  glustercli volume create data --size 10G --replica 3 --start
  glustercli volume create data --size 10G --replica 3 --exclude-peers node4 --dry-run
  glustercli volume create data --replica 3 node1:/bricks/data node2:/bricks/data node3:/bricks/data`
	flags.register(cmd.Flags())
	return cmd
}

func planVolume(ctx context.Context, env cli.Env, req api.VolumeCreateRequest, peers peerlist.List) error {
	plan, err := env.Client.DryRunVolume(ctx, req)
	if err != nil {
		return fmt.Errorf("plan volume %s: %w", req.Name, err)
	}
	v := plan.Volume
	option.PrintNotes(env.Console.Stderr, v)
	return env.Console.Show(plan, func(p *output.Printer) {
		p.Line("Dry run: nothing was created. Volume %s would be %s.", summary(v), v.Health.Status)
		health.PrintReasons(p, v.Health)
		p.Line("")
		// No brick of a plan is provisioned, so the peer's state tells which would wait.
		printBricks(p, v, peers, "DEFERRED", func(b api.Brick) bool { return peers.Offline(b.PeerID) })
		printPlacement(p, plan.Placement, peers)
	})
}

func printPlacement(p *output.Printer, choices []api.PeerChoice, peers peerlist.List) {
	var used, passed []string
	for _, c := range choices {
		if line := peers.Name(c.PeerID, "") + " " + c.Reason; c.Bricks > 0 {
			used = append(used, line)
		} else {
			passed = append(passed, line)
		}
	}
	slices.Sort(used)
	slices.Sort(passed)
	p.List("Chosen (distinct zones; online peers first, then the most free space for each brick)", used)
	p.List("Passed over", passed)
}

func createVolume(ctx context.Context, env cli.Env, req api.VolumeCreateRequest, peers peerlist.List, start bool) error {
	v, err := env.Client.CreateVolume(ctx, req)
	if err != nil {
		return fmt.Errorf("create volume %s: %w", req.Name, err)
	}
	option.PrintNotes(env.Console.Stderr, v)
	did, next := "Created", fmt.Sprintf("Start it with 'glustercli volume start %s'.", v.Name)
	if start {
		if v, err = env.Client.StartVolume(ctx, req.Name, false); err != nil {
			return fmt.Errorf("volume %s was created, but 'glustercli volume start %[1]s' is still to do: %w", req.Name, err)
		}
		did, next = "Created and started", mountAdvice(v, peers)
	}
	if env.Console.JSON {
		printDeferrals(env.Console.Stderr, v, peers)
	}
	return env.Console.Show(v, func(p *output.Printer) {
		p.Line("%s volume %s. It is %s.\n", did, summary(v), v.Health.Status)
		printBricks(p, v, peers, "PROVISIONED", func(b api.Brick) bool { return b.Provisioned })
		p.Line("")
		printDeferrals(p, v, peers)
		p.Line("%s", next)
	})
}

// mountAdvice gives the command that mounts v through an online peer.
func mountAdvice(v api.Volume, peers peerlist.List) string {
	host, options := "HOST", ""
	if i := slices.IndexFunc(peers, func(p api.Peer) bool { return p.Online && len(p.ClientAddresses) > 0 }); i >= 0 {
		var port string
		host, port = peerlist.SplitAddress(peers[i].ClientAddresses[0])
		if port != "" && port != connect.DefaultPort {
			options = "-o server-port=" + port + " "
		}
	}
	return fmt.Sprintf("Mount it with 'mount -t glusterfs %s%s:/%s DIRECTORY'.", options, host, v.Name)
}

func summary(v api.Volume) string {
	if v.Capacity == 0 {
		return fmt.Sprintf("%s (%s, %s)", v.Name, v.Type, layout(v))
	}
	return fmt.Sprintf("%s (%s, %s, %s)", v.Name, v.Type, layout(v), phrase.SizeUnlessZero(v.Capacity))
}

// printDeferrals says, for each peer with bricks that are not built yet, what
// happens next.
func printDeferrals(p *output.Printer, v api.Volume, peers peerlist.List) {
	for _, peer := range peers {
		count := 0
		for _, subvol := range v.Subvols {
			for _, b := range subvol.Bricks {
				if b.PeerID == peer.ID && !b.Provisioned {
					count++
				}
			}
		}
		if count == 0 {
			continue
		}
		name := peers.Label(peer)
		subject := fmt.Sprintf("The brick on %s is", name)
		if count > 1 {
			subject = fmt.Sprintf("%d bricks on %s are", count, name)
		}
		if peer.Online {
			p.Line("%s deferred and will be tried again. 'glustercli volume status %s' shows why.", subject, v.Name)
		} else {
			p.Line("%s deferred: %s is offline, and will catch up by itself when it returns.", subject, name)
		}
	}
}
