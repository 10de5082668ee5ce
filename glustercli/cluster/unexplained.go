package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cli"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/peerlist"
	"github.com/bricklayer-storage/bricklayer/internal/size"
)

func unexplainedCommand(build cli.Builder) *cobra.Command {
	return cli.Group("unexplained", "Deal with brick storage that no record explains",
		unexplainedListCommand(build), adoptCommand(build), discardCommand(build))
}

func unexplainedListCommand(build cli.Builder) *cobra.Command {
	return build.Command("list", "List the storage, and the volumes that it describes", 0, 0,
		func(ctx context.Context, env cli.Env, _ []string) error {
			peers, err := peerlist.Fetch(ctx, env.Client)
			if err != nil {
				return err
			}
			found, err := env.Client.Unexplained(ctx)
			if err != nil {
				return fmt.Errorf("list unexplained storage: %w", err)
			}
			return env.Console.Show(found, func(p *output.Printer) { printUnexplained(p, found, peers) })
		})
}

func printUnexplained(p *output.Printer, found api.Unexplained, peers peerlist.List) {
	t := output.Table{{"PEER", "DEVICE", "BRICK", "SIZE", "VOLUME"}}
	var volumes, notes []string
	for _, s := range found.Storage {
		t.Add(peers.Name(s.PeerID, ""), s.Device, s.BrickID.String(), size.Format(s.Size), s.VolumeName)
		if s.Error != "" {
			notes = append(notes, fmt.Sprintf("%s: %s", s.BrickID, s.Error))
		}
	}
	for _, v := range found.Volumes {
		if v.Obstacle == "" {
			v.Obstacle = "adopt it with 'glustercli cluster unexplained adopt " + v.Name + "'"
		}
		volumes = append(volumes, fmt.Sprintf("%s (%s): %s", v.Name, v.ID, v.Obstacle))
	}
	if len(found.Storage) == 0 {
		p.Line("Found no unexplained storage.")
	} else {
		p.Table(t)
	}
	p.List("Volumes", volumes)
	p.List("Notes", notes)
	p.List("Not searched", found.Unsearched)
}

func adoptCommand(build cli.Builder) *cobra.Command {
	var req api.AdoptRequest
	cmd := build.Command("adopt VOLUME", "Bring a volume back from its bricks, by name or id", 1, 1,
		func(ctx context.Context, env cli.Env, args []string) error {
			req.Volume = args[0]
			v, err := env.Client.Adopt(ctx, req)
			if err != nil {
				return fmt.Errorf("adopt volume %s: %w", args[0], err)
			}
			return env.Console.Done(v, "Adopted volume %s, with %d of its %d bricks. Unless it runs, start it with 'glustercli volume start %[1]s'.",
				v.Name, v.Found, v.Bricks)
		})
	cmd.Flags().BoolVarP(&req.Force, "force", "f", false, "go ahead with a quorum of the bricks, without the rest")
	return cmd
}

func discardCommand(build cli.Builder) *cobra.Command {
	return build.Command("discard PEER BRICK", "Destroy the storage of one brick; asks first", 2, 2,
		func(ctx context.Context, env cli.Env, args []string) error {
			peer, err := peerlist.FetchOne(ctx, env.Client, args[0])
			if err != nil {
				return err
			}
			found, err := env.Client.Unexplained(ctx)
			if err != nil {
				return fmt.Errorf("list unexplained storage: %w", err)
			}
			i := slices.IndexFunc(found.Storage, func(s api.UnexplainedStorage) bool {
				return s.PeerID == peer.ID && strings.EqualFold(s.BrickID.String(), args[1])
			})
			if i < 0 {
				return fmt.Errorf("found no unexplained storage of brick %s on %s: see 'glustercli cluster unexplained list'", args[1], peer.Name)
			}
			s, whose := found.Storage[i], "an unknown volume"
			if s.VolumeName != "" {
				whose = "volume " + s.VolumeName
			}
			question := fmt.Sprintf("Destroy this brick of %s, and its data, which takes %s of %s on %s?",
				whose, size.Format(s.Size), s.Device, peer.Name)
			if err := env.Console.Confirm(question); err != nil {
				return err
			}
			if err := env.Client.Discard(ctx, peer.ID, s.BrickID); err != nil {
				return fmt.Errorf("discard brick %s: %w", s.BrickID, err)
			}
			return env.Console.Done(s, "Discarded brick %s of %s.", s.BrickID, peer.Name)
		})
}
