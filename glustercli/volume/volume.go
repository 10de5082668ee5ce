// Package volume is "glustercli volume". Healing and options have packages below it.
package volume

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cli"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/health"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
	"github.com/bricklayer-storage/bricklayer/glustercli/volume/heal"
	"github.com/bricklayer-storage/bricklayer/glustercli/volume/option"
)

// Command returns "glustercli volume".
func Command(build cli.Builder) *cobra.Command {
	cmd := cli.Group("volume", "Manage volumes",
		createCommand(build), startCommand(build), stopCommand(build), deleteCommand(build),
		listCommand(build), infoCommand(build), statusCommand(build), sizeCommand(build), waitCommand(build),
		addBrickCommand(build), replaceBrickCommand(build), editMetadataCommand(build),
		heal.Command(build))
	cmd.AddCommand(option.Commands(build)...)
	return cmd
}

func startCommand(build cli.Builder) *cobra.Command {
	var force bool
	cmd := build.Command("start VOLUME", "Start a volume, so that it can be mounted", 1, 1,
		func(ctx context.Context, env cli.Env, args []string) error {
			v, err := env.Client.StartVolume(ctx, args[0], force)
			if err != nil {
				return fmt.Errorf("start volume %s: %w", args[0], err)
			}
			return env.Console.Show(v, func(p *output.Printer) {
				p.Line("Started volume %s. It is %s.", v.Name, v.Health.Status)
				health.PrintReasons(p, v.Health)
			})
		})
	cmd.Flags().BoolVarP(&force, "force", "f", false, "accept a started volume, and start its dead bricks")
	return cmd
}

func stopCommand(build cli.Builder) *cobra.Command {
	var force bool
	cmd := build.Command("stop VOLUME", "Stop a volume; its mounts lose access", 1, 1,
		func(ctx context.Context, env cli.Env, args []string) error {
			if !force {
				if err := env.Console.ConfirmInPerson(fmt.Sprintf("Stop volume %s? Its mounts will lose access.", args[0])); err != nil {
					return err
				}
			}
			v, err := env.Client.StopVolume(ctx, args[0])
			if err != nil {
				return fmt.Errorf("stop volume %s: %w", args[0], err)
			}
			return env.Console.Done(v, "Stopped volume %s.", v.Name)
		})
	cmd.Flags().BoolVarP(&force, "force", "f", false, "do not ask, even on a terminal")
	return cmd
}

func deleteCommand(build cli.Builder) *cobra.Command {
	return build.Command("delete VOLUME", "Delete a volume that is not started; asks first", 1, 1,
		func(ctx context.Context, env cli.Env, args []string) error {
			v, err := env.Client.Volume(ctx, args[0])
			if err != nil {
				return fmt.Errorf("delete volume %s: %w", args[0], err)
			}
			if v.State == api.VolumeStarted && !env.Console.Stale() {
				return fmt.Errorf("volume %s is started: stop it first, with 'glustercli volume stop %[1]s'", v.Name)
			}
			question := "Delete volume %s and all its data?"
			if kind, known := v.Metadata[api.MetadataProvisionType]; known && kind == "" {
				question = "Delete volume %s? Its brick directories will stay."
			}
			if err := env.Console.Confirm(fmt.Sprintf(question, v.Name)); err != nil {
				return err
			}
			if err := env.Client.DeleteVolume(ctx, args[0]); err != nil {
				return fmt.Errorf("delete volume %s: %w", v.Name, err)
			}
			return env.Console.Done(v, "Deleted volume %s.", v.Name)
		})
}
