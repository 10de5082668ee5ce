package volume

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cli"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cliflag"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/peerlist"
	"github.com/bricklayer-storage/bricklayer/internal/size"
)

// selectVolumes returns the volume that args names, or else all that pass filter.
func selectVolumes(ctx context.Context, env cli.Env, args []string, filter client.Filter) ([]api.Volume, error) {
	if len(args) == 0 {
		volumes, err := env.Client.Volumes(ctx, filter)
		if err != nil {
			return nil, fmt.Errorf("list the volumes: %w", err)
		}
		return volumes, nil
	}
	if filter != (client.Filter{}) {
		return nil, errors.New("pass either a volume's name or --key and --value, not both")
	}
	v, err := env.Client.Volume(ctx, args[0])
	if err != nil {
		return nil, fmt.Errorf("get volume %s: %w", args[0], err)
	}
	return []api.Volume{v}, nil
}

// showSelection prints what selectVolumes chose. Its JSON is an object for a
// named volume and a list otherwise.
func showSelection[T any](env cli.Env, args []string, items []T, text func(*output.Printer)) error {
	switch {
	case len(items) == 0:
		return env.Console.Done([]T{}, "No volumes.")
	case len(args) == 1:
		return env.Console.Show(items[0], text)
	}
	return env.Console.Show(items, text)
}

func listCommand(build cli.Builder) *cobra.Command {
	var filter client.Filter
	cmd := build.Command("list [VOLUME]", "List volumes and their health", 0, 1,
		func(ctx context.Context, env cli.Env, args []string) error {
			volumes, err := selectVolumes(ctx, env, args, filter)
			if err != nil {
				return err
			}
			return showSelection(env, args, volumes, func(p *output.Printer) { printVolumes(p, volumes) })
		})
	cliflag.AddFilter(cmd, &filter)
	return cmd
}

func infoCommand(build cli.Builder) *cobra.Command {
	var filter client.Filter
	cmd := build.Command("info [VOLUME]", "Show a volume's settings, health and bricks", 0, 1,
		func(ctx context.Context, env cli.Env, args []string) error {
			volumes, err := selectVolumes(ctx, env, args, filter)
			if err != nil {
				return err
			}
			peers, err := peerlist.Fetch(ctx, env.Client)
			if err != nil {
				return err
			}
			return showSelection(env, args, volumes, func(p *output.Printer) {
				paragraphs(p, volumes, func(v api.Volume) { printVolumeInfo(p, v, peers) })
			})
		})
	cliflag.AddFilter(cmd, &filter)
	return cmd
}

// volumeReport is a volume, for its health, with the status of its bricks.
type volumeReport struct {
	Info   api.Volume        `json:"info"`
	Bricks []api.BrickStatus `json:"bricks"`
}

func statusCommand(build cli.Builder) *cobra.Command {
	return build.Command("status [VOLUME]", "Show a volume's health and how each brick runs", 0, 1,
		func(ctx context.Context, env cli.Env, args []string) error {
			volumes, err := selectVolumes(ctx, env, args, client.Filter{})
			if err != nil {
				return err
			}
			peers, err := peerlist.Fetch(ctx, env.Client)
			if err != nil {
				return err
			}
			var reports []volumeReport
			var failures error
			for _, v := range volumes {
				bricks, err := env.Client.VolumeBricks(ctx, v.Name)
				if err != nil {
					failures = errors.Join(failures, fmt.Errorf("get the bricks of volume %s: %w", v.Name, err))
					if client.StatusOf(err) == 0 {
						break // The daemon is gone, and each further call could take the whole timeout.
					}
					continue
				}
				reports = append(reports, volumeReport{v, bricks})
			}
			if len(reports) == 0 && failures != nil {
				return failures
			}
			return errors.Join(failures, showSelection(env, args, reports, func(p *output.Printer) {
				paragraphs(p, reports, func(r volumeReport) { printVolumeStatus(p, r, peers) })
			}))
		})
}

func sizeCommand(build cli.Builder) *cobra.Command {
	return build.Command("size VOLUME", "Show a started volume's space, as a mount sees it", 1, 1,
		func(ctx context.Context, env cli.Env, args []string) error {
			s, err := env.Client.VolumeStatus(ctx, args[0])
			if err != nil {
				return fmt.Errorf("get the size of volume %s: %w", args[0], err)
			}
			return env.Console.Show(s, func(p *output.Printer) {
				t := output.Table{{"NAME", "HEALTH", "CAPACITY", "USED", "FREE"}}
				if s.Size == (api.Size{}) {
					t.Add(s.Info.Name, string(s.Info.Health.Status), "", "", "")
				} else {
					t.Add(s.Info.Name, string(s.Info.Health.Status), size.Format(s.Size.Capacity), size.Format(s.Size.Used), size.Format(s.Size.Free))
				}
				p.Table(t)
			})
		})
}
