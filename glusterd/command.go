// Package glusterd is the daemon: its configuration, listeners, authentication,
// and the order in which its parts start and stop. It wires the plugins
// together and decides nothing about the pool.
package glusterd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/bricklayer-storage/bricklayer/glusterd/config"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/internal/command"
	"github.com/bricklayer-storage/bricklayer/internal/version"
	"github.com/bricklayer-storage/bricklayer/membership/embedded"
	"github.com/bricklayer-storage/bricklayer/membership/lifetime"
)

// Main runs the glusterd2 command and returns its exit status. args starts with
// the program's name. A failure is one line on stderr.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	// It fails only for a value with a NUL in it.
	_ = os.Setenv("PATH", command.WithSystemPath(os.Getenv("PATH")))

	root := Command(args)
	root.SetArgs(args[1:])
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	if err := root.ExecuteContext(ctx); err != nil {
		if !errors.Is(err, errReported) {
			_, _ = fmt.Fprintln(stderr, "glusterd2:", strings.Join(strings.Fields(err.Error()), " "))
		}
		return 1
	}
	return 0
}

// Command returns the glusterd2 command. args is what a rollout executes again.
func Command(args []string) *cobra.Command {
	var checkOnly bool
	cmd := &cobra.Command{
		Use:   "glusterd2",
		Short: "Manage a GlusterFS storage pool",
		Long: `glusterd2 is Bricklayer's daemon. It runs in the foreground, on every peer.

Each setting comes from its flag, else from the environment (GD2_ and the flag's
name in upper case, with _ for -), else from the TOML file, else from its default.`,
		Version:           version.String(),
		Args:              cobra.NoArgs,
		SilenceUsage:      true,
		SilenceErrors:     true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := config.Load(cmd.Flags())
			if err == nil {
				err = cfg.CheckMachine()
			}
			if err != nil {
				return err
			}
			if checkOnly {
				for _, warning := range cfg.Warnings {
					cmd.PrintErrln("glusterd2:", warning)
				}
				return preflight(cmd.Context(), cfg, cmd.OutOrStdout())
			}
			return runAndRestart(cmd, cfg, args)
		},
	}
	cmd.AddCommand(recoverCommand(), stopBricksCommand(), checkStoreCommand())
	config.Declare(cmd.PersistentFlags())
	cmd.Flags().BoolVar(&checkOnly, "check", false, "check the settings, the identity and the installed programs, and exit")
	return cmd
}

// runAndRestart executes the daemon's own path again when the daemon asks for
// that. The process keeps its id, so no supervisor is needed or disturbed.
func runAndRestart(cmd *cobra.Command, cfg config.Config, args []string) error {
	// The path is taken as it was given, links and all, so that a restart
	// runs whatever is installed there by then.
	path, err := exec.LookPath(args[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		path, err = os.Executable()
	} else {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return fmt.Errorf("find the daemon's own program: %w", err)
	}
	if os.Getpid() == 1 {
		return runAsInit(cmd.Context(), path, args, cmd.ErrOrStderr())
	}
	d := daemon{cfg: cfg, stdout: cmd.OutOrStdout(), stderr: cmd.ErrOrStderr()}
	d.checkRestart = func(ctx context.Context) error { return checkSuccessor(ctx, cfg, path, args[1:]) }

	err = d.run(cmd.Context())
	switch {
	case errors.Is(err, config.ErrRunning) && cfg.Join != nil:
		return handOver(cmd.Context(), cfg.RunDir, newHandoverRequest(cfg), cmd.OutOrStdout())
	case !errors.Is(err, lifetime.ErrRestart):
		return err
	case cmd.Context().Err() != nil:
		return nil
	}
	tellSystemd(systemd.SdNotifyReloading)
	return fmt.Errorf("restart as %s: %w", path, syscall.Exec(path, args, os.Environ()))
}

// tellSystemd reports a state to the service manager, if one started the daemon.
// It is ready once it answers, with or without quorum: a peer that waited for
// quorum would hold up the boot that brings quorum back.
func tellSystemd(state string) {
	// A manager that misses the message says so itself.
	_, _ = systemd.SdNotify(false, state)
}

func checkStoreCommand() *cobra.Command {
	return &cobra.Command{
		Use:    embedded.CheckCommand + " DIR",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE:   func(_ *cobra.Command, args []string) error { return embedded.Dir(args[0]).Check() },
	}
}
