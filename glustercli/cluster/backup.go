package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cli"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
	"github.com/bricklayer-storage/bricklayer/internal/size"
)

func backupCommand(build cli.Builder) *cobra.Command {
	var path string
	var cmd *cobra.Command
	cmd = build.Command("backup", "Back up the store on the peer that answers", 0, 0,
		func(ctx context.Context, env cli.Env, _ []string) error {
			if cmd.Flags().Changed("output") {
				return backUpToFile(ctx, env, path)
			}
			b, err := env.Client.CreateBackup(ctx)
			if err != nil {
				return fmt.Errorf("make a backup: %w", err)
			}
			return env.Console.Done(b, "Made backup %s (%s) on the peer that answered. Pass --output to keep a copy elsewhere.",
				b.Name, size.Format(b.Size))
		})
	cmd.Flags().StringVarP(&path, "output", "o", "", "also download the backup to `FILE`; it holds the pool's secrets")
	cmd.AddCommand(build.Command("list", "List the backups of the peer that answers", 0, 0,
		func(ctx context.Context, env cli.Env, _ []string) error {
			backups, err := env.Client.Backups(ctx)
			if err != nil {
				return fmt.Errorf("list the backups: %w", err)
			}
			return env.Console.Show(backups, func(p *output.Printer) { printBackups(p, backups) })
		}))
	return cmd
}

func printBackups(p *output.Printer, backups []api.Backup) {
	if len(backups) == 0 {
		p.Line("No backups on this peer. Make one with 'glustercli cluster backup'.")
		return
	}
	t := output.Table{{"NAME", "CREATED", "REVISION", "SIZE"}}
	for _, b := range backups {
		t.Add(b.Name, b.CreatedAt.UTC().Format(time.RFC3339), strconv.FormatInt(b.Revision, 10), size.Format(b.Size))
	}
	p.Table(t)
}

// backUpToFile makes a backup and downloads it. The file at path is replaced
// only by a whole backup, which no other user can read at any time.
func backUpToFile(ctx context.Context, env cli.Env, path string) error {
	// An interrupt must not leave a part of the pool's secrets lying about.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()

	file, err := newPrivateFile(path)
	if err != nil {
		return fmt.Errorf("--output %q: %w", path, err)
	}
	defer func() { _ = file.Cleanup() }()

	b, err := env.Client.CreateBackup(ctx)
	if err != nil {
		return fmt.Errorf("make a backup: %w", err)
	}
	n, err := env.Client.DownloadBackup(ctx, b.Name, file)
	if err == nil && uint64(n) != b.Size {
		err = fmt.Errorf("got %d of its %d bytes", n, b.Size)
	}
	if err != nil {
		return fmt.Errorf("backup %s was made on the peer, but its download failed: %w", b.Name, err)
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return env.Console.Done(b, "Saved backup %s (%s) as %s. It holds the pool's secrets: keep it safe.", b.Name, size.Format(b.Size), path)
}

func newPrivateFile(path string) (*renameio.PendingFile, error) {
	// The final rename would replace a device or a link instead of writing through it.
	if info, err := os.Lstat(path); path == "" || path == "-" || (err == nil && !info.Mode().IsRegular()) {
		return nil, errors.New("name a regular file")
	}
	return renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
}
