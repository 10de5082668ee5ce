package peer

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cli"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/peerlist"
	"github.com/bricklayer-storage/bricklayer/internal/spell"
)

func maintenanceCommand(build cli.Builder) *cobra.Command {
	return build.Command("maintenance on|off PEER", "Keep new bricks off a peer and repair away from it, or end that", 2, 2,
		func(ctx context.Context, env cli.Env, args []string) error {
			on, known := spell.Bool(args[0])
			name := args[1]
			if !known {
				on, known = spell.Bool(args[1])
				name = args[0]
			}
			if !known {
				return errors.New(`say "on" or "off", as in 'glustercli peer maintenance on PEER'`)
			}
			setting := "off"
			if on {
				setting = "on"
			}
			peer, err := peerlist.FetchOne(ctx, env.Client, name)
			if err != nil {
				return err
			}
			if peer, err = env.Client.SetMaintenance(ctx, peer.ID, on); err != nil {
				return fmt.Errorf("turn maintenance %s for peer %s: %w", setting, name, err)
			}
			return env.Console.Done(peer, "Maintenance is %s for peer %s.", setting, peer.Name)
		})
}
