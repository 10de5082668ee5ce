// Package heal is "glustercli volume heal": pending heals and split-brain.
package heal

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cli"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/health"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/peerlist"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/poll"
)

// Command returns "glustercli volume heal".
func Command(build cli.Builder) *cobra.Command {
	return cli.Group("heal", "See and hasten the healing of a volume's copies",
		startCommand(build, "index", "Heal what the bricks know to be pending"),
		startCommand(build, "full", "Compare every file of the volume, and heal what differs"),
		infoCommand(build), splitBrainCommand(build))
}

func startCommand(build cli.Builder, kind, short string) *cobra.Command {
	var flags poll.Flags
	cmd := build.Command(kind+" VOLUME", short, 1, 1, func(ctx context.Context, env cli.Env, args []string) error {
		name, full := args[0], kind == "full"
		if err := env.Client.Heal(ctx, name, full); err != nil {
			return fmt.Errorf("heal volume %s: %w", name, err)
		}
		result := map[string]string{"volume": name, "type": kind}
		if !flags.Wait {
			return env.Console.Done(result, "Started the %s heal of volume %s. Follow it with 'glustercli volume wait %[2]s'.", kind, name)
		}
		if _, err := health.Await(ctx, env, name, api.HealthHealthy, flags.Within); err != nil {
			return err
		}
		if full {
			return env.Console.Done(result, "Volume %s is Healthy. GlusterFS does not say when its comparison ends, so that may still find more.",
				name)
		}
		return env.Console.Done(result, "Volume %s is Healthy.", name)
	})
	flags.Register(cmd, "nothing is known to wait for healing")
	return cmd
}

func infoCommand(build cli.Builder) *cobra.Command {
	var summary, splitBrain bool
	cmd := build.Command("info VOLUME", "List what waits to be healed", 1, 1, func(ctx context.Context, env cli.Env, args []string) error {
		view := api.HealViewPending
		switch {
		case summary && splitBrain:
			return errors.New("give only one of --info-summary and --split-brain-info")
		case summary:
			view = api.HealViewSummary
		case splitBrain:
			view = api.HealViewSplitBrain
		}
		peers, err := peerlist.Fetch(ctx, env.Client)
		if err != nil {
			return err
		}
		bricks, err := env.Client.HealInfo(ctx, args[0], view)
		if err != nil {
			return fmt.Errorf("get the heal state of volume %s: %w", args[0], err)
		}
		return env.Console.Show(bricks, func(p *output.Printer) { printHeal(p, bricks, peers, summary) })
	})
	cmd.Flags().BoolVar(&summary, "info-summary", false, "show counts alone")
	cmd.Flags().BoolVar(&splitBrain, "split-brain-info", false, "list only the files in split-brain")
	return cmd
}

func printHeal(p *output.Printer, bricks []api.BrickHeal, peers peerlist.List, summary bool) {
	count := func(n *int) string {
		if n == nil || *n < 0 {
			return ""
		}
		return strconv.Itoa(*n)
	}
	t := output.Table{{"PEER", "BRICK", "ENTRIES", "STATUS"}}
	if summary {
		t = output.Table{{"PEER", "BRICK", "ENTRIES", "PENDING", "SPLIT-BRAIN", "HEALING", "STATUS"}}
	}
	for _, b := range bricks {
		id, _ := uuid.Parse(b.HostID) // An id that is none names no peer.
		if peer := peers.Name(id, b.HostID); summary {
			t.Add(peer, b.Name, count(b.TotalEntries), count(b.InHealPending), count(b.InSplitBrain), count(b.PossiblyHealing), b.Status)
		} else {
			t.Add(peer, b.Name, count(b.Entries), b.Status)
		}
	}
	p.Table(t)
	for _, b := range bricks {
		var names []string
		for _, file := range b.Files {
			names = append(names, file.Name)
		}
		p.List(b.Name, names)
	}
}

func splitBrainCommand(build cli.Builder) *cobra.Command {
	var (
		bigger, latest bool
		source         string
		req            api.SplitBrainRequest
	)
	cmd := build.Command("split-brain VOLUME", "Choose the copy that overwrites the others", 1, 1,
		func(ctx context.Context, env cli.Env, args []string) error {
			var policy api.SplitBrainPolicy
			switch {
			case bigger && !latest && source == "":
				policy = api.PolicyBiggerFile
			case latest && !bigger && source == "":
				policy = api.PolicyLatestMtime
			case source != "" && !bigger && !latest:
				policy = api.PolicySourceBrick
				peers, err := peerlist.Fetch(ctx, env.Client)
				if err != nil {
					return err
				}
				bricks, err := peerlist.ParseBricks([]string{source}, peers)
				if err != nil {
					return err
				}
				req.Host, req.Brick = bricks[0].PeerID, bricks[0].Path
			default:
				return errors.New("give exactly one of --bigger-file, --latest-mtime and --source-brick")
			}
			what := req.File
			if what == "" {
				if policy != api.PolicySourceBrick {
					return fmt.Errorf("--%s needs --file", policy)
				}
				what = "every file of " + source
			}
			if err := env.Console.ConfirmInPerson(fmt.Sprintf("Keep one copy of %s, and overwrite the others?", what)); err != nil {
				return err
			}
			if err := env.Client.ResolveSplitBrain(ctx, args[0], policy, req); err != nil {
				return fmt.Errorf("resolve split-brain in volume %s: %w", args[0], err)
			}
			return env.Console.Done(req, "Resolved the split-brain of %s.", what)
		})
	cmd.Flags().BoolVar(&bigger, "bigger-file", false, "keep the longest copy")
	cmd.Flags().BoolVar(&latest, "latest-mtime", false, "keep the copy that was changed last")
	cmd.Flags().StringVar(&source, "source-brick", "", "keep the copy on the brick `PEER:PATH`; with no --file, that of every file")
	cmd.Flags().StringVar(&req.File, "file", "", "the file's `path` from the volume's root, or gfid:ID")
	return cmd
}
