package glusterd

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/bricklayer-storage/bricklayer/glusterd/config"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/brick"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
)

func stopBricksCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "stop-bricks",
		Short: "Stop and unmount this peer's bricks, as before a shutdown",
		Long: `Stop-bricks ends this peer's brick processes and its self-heal daemon, and unmounts
the bricks' storage. Stop the daemon first, and give this the daemon's settings.
The daemon's next start brings the bricks back.

The package's glusterd2-bricks.service runs it at shutdown.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := config.Load(cmd.Flags())
			if err != nil {
				return err
			}
			id, err := identity.Read(cfg.StateDir)
			if errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("no daemon has run in %s; name its directory with --localstatedir", cfg.StateDir)
			} else if err != nil {
				return err
			}
			release, err := config.LockDirs(cfg)
			if err != nil {
				return err
			}
			defer release()
			stopped, unmounted, err := brick.Shutdown(cmd.Context(),
				brick.Config{Self: id.PeerID, RunDir: cfg.RunDir, LogDir: cfg.LogDir}, cfg.BrickRoot())
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Bricks stopped: %d. File systems unmounted: %d.\n", stopped, unmounted)
			return err
		},
	}
}
