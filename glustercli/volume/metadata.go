package volume

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cli"
)

func editMetadataCommand(build cli.Builder) *cobra.Command {
	var key, value string
	var remove bool
	var cmd *cobra.Command
	cmd = build.Command("edit-metadata VOLUME --key KEY {--value VALUE | --delete}", "Set or delete a key of a volume's metadata", 1, 1,
		func(ctx context.Context, env cli.Env, args []string) error {
			if key == "" || (!remove && !cmd.Flags().Changed("value")) {
				return cli.UsageError{Command: cmd, Err: errors.New("pass --key, and either --value or --delete")}
			}
			v, err := env.Client.EditVolume(ctx, args[0], api.VolumeEditRequest{Metadata: map[string]string{key: value}, DeleteMetadata: remove})
			switch {
			case err != nil:
				return fmt.Errorf("edit the metadata of volume %s: %w", args[0], err)
			case remove:
				return env.Console.Done(v, "Deleted %s from the metadata of volume %s.", key, v.Name)
			}
			return env.Console.Done(v, "Set %s in the metadata of volume %s.", key, v.Name)
		})
	cmd.Flags().StringVar(&key, "key", "", "the key to set or delete")
	cmd.Flags().StringVar(&value, "value", "", "its new value")
	cmd.Flags().BoolVar(&remove, "delete", false, "delete the key, whatever its value")
	return cmd
}
