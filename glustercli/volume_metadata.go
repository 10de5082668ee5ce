package glustercli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
)

func (a *app) volumeEditMetadata() *cobra.Command {
	var key, value string
	var remove bool
	var cmd *cobra.Command
	cmd = a.command("edit-metadata VOLUME --key KEY {--value VALUE | --delete}", "Set or delete a key of a volume's metadata", 1, 1,
		func(ctx context.Context, args []string) error {
			if key == "" || (!remove && !cmd.Flags().Changed("value")) {
				return usageError{cmd, errors.New("pass --key, and either --value or --delete")}
			}
			v, err := a.client.EditVolume(ctx, args[0], api.VolumeEditRequest{Metadata: map[string]string{key: value}, DeleteMetadata: remove})
			switch {
			case err != nil:
				return fmt.Errorf("edit the metadata of volume %s: %w", args[0], err)
			case remove:
				return a.done(v, "Deleted %s from the metadata of volume %s.", key, v.Name)
			}
			return a.done(v, "Set %s in the metadata of volume %s.", key, v.Name)
		})
	cmd.Flags().StringVar(&key, "key", "", "the key to set or delete")
	cmd.Flags().StringVar(&value, "value", "", "its new value")
	cmd.Flags().BoolVar(&remove, "delete", false, "delete the key, whatever its value")
	return cmd
}
