package glusterd

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/bricklayer-storage/bricklayer/glusterd/config"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/membership/recovery"
)

func recoverCommand() *cobra.Command {
	var (
		request recovery.Request
		yes     bool
	)
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Make this peer the sole voter of a pool that has lost quorum for good",
		Long: `Recover makes this peer the sole voter of a pool whose other voters are gone for
good. Stop this peer's daemon first, and start it afterwards; the other peers
follow by themselves. It refuses while the pool has quorum.

Without --yes it only says what it would do and what may be lost.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := config.Load(cmd.Flags())
			if err != nil {
				return err
			}
			if request.Backup != "" {
				if err := config.PrepareDir("localstatedir", cfg.StateDir, 0o750); err != nil {
					return err
				}
			}
			lock, err := config.LockDir(cfg.StateDir)
			if err != nil {
				return err
			}
			defer func() { _ = lock.Close() }()

			quiet := logrus.New()
			quiet.SetOutput(io.Discard)
			request.StateDir, request.Log = cfg.StateDir, quiet
			if request.Hostname, err = os.Hostname(); err != nil {
				return err
			}
			plan, err := recovery.Plan(cmd.Context(), request)
			if err != nil {
				return err
			}
			if _, err := fmt.Fprintln(cmd.OutOrStdout(), strings.Join(plan.Describe(), "\n")); err != nil {
				return err
			}
			if !yes {
				return errors.New("nothing was changed; run this again with --yes to go ahead")
			}
			if err := plan.Apply(cmd.Context()); err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "Done. Start this peer's daemon.")
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&request.Backup, "from-backup", "", "take the records from this backup `file`, not from this peer's own copy")
	flags.BoolVar(&request.Rejoin, "rejoin", false, "restore only this peer's identity from the backup, to follow a pool that runs elsewhere")
	flags.StringVar(&request.Peer, "peer", "", "which of the backup's peers this machine is, by `name` or id (default: its host name)")
	flags.BoolVarP(&yes, "yes", "y", false, "go ahead")
	return cmd
}
