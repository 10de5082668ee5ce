// Package glustercli is the command-line client of a Bricklayer pool.
//
// Results go to standard output; errors, warnings, questions and progress go to
// standard error. The exit status is 0 for success and 1 for a failure; "status"
// has two more for a pool that is unwell.
package glustercli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cliflag"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
	"github.com/bricklayer-storage/bricklayer/internal/version"
)

const (
	exitFailure  = 1
	exitWarning  = 2
	exitCritical = 3
)

// Process is what an invocation gets from the operating system.
type Process struct {
	// Args excludes the program's name.
	Args           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Getenv         func(key string) string
}

// Run carries out one invocation and returns its exit status.
func Run(ctx context.Context, p Process) int {
	return newApp(p).run(ctx)
}

// app is the state of one invocation.
type app struct {
	process           Process
	stdout, stderr    *output.Printer
	defaultSecretFile string
	pollInterval      time.Duration
	terminal          terminal

	flags globalFlags
	// client and secret are set before a command's action runs.
	client *client.Client
	secret secret
	// stale is set by the first answer from a peer without quorum.
	stale bool
	// status is the exit status of a command that does not fail.
	status int
}

func newApp(p Process) *app {
	return &app{
		process:           p,
		stdout:            output.NewPrinter(p.Stdout),
		stderr:            output.NewPrinter(p.Stderr),
		defaultSecretFile: "/var/lib/glusterd2/auth",
		pollInterval:      time.Second,
		terminal:          terminalOf(p),
	}
}

func (a *app) run(ctx context.Context) int {
	root := a.rootCommand()
	// Given nil, cobra would read the real arguments of the process.
	root.SetArgs(append([]string{}, a.process.Args...))
	// Cobra prints only this program's own words there, and shells need the tabs in its completions.
	root.SetOut(a.stdout.Verbatim())
	root.SetErr(a.stderr)

	err := root.ExecuteContext(client.OnStale(ctx, a.warnStale))
	if err == nil && a.stdout.Err() != nil {
		err = fmt.Errorf("write the output: %w", a.stdout.Err())
	}
	if err == nil {
		return a.status
	}
	a.stderr.Printf("Error: ")
	a.stderr.Lines(output.LinesOf(err))
	if hint := advice(err, a.secret); hint != "" {
		a.stderr.Lines(strings.Split(hint, "\n"))
	}
	return exitFailure
}

func (a *app) rootCommand() *cobra.Command {
	root := group("glustercli", "Manage a GlusterFS pool through glusterd2",
		a.statusCommand(), a.peerCommand(), a.deviceCommand(), a.volumeCommand(), a.clusterCommand(), a.eventsCommand(), a.credentialCommand(), a.versionCommand())
	root.Version = version.String()
	root.SetVersionTemplate("glustercli {{.Version}}\n")
	root.SilenceErrors = true
	root.SilenceUsage = true
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return usageError{cmd, err} })
	a.flags.register(root)
	cliflag.AcceptSpellings(root)
	return root
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Show the version of glustercli; 'peer list' shows those of the daemons",
		Args:  arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			v := version.String()
			return a.show(map[string]string{"version": v}, func(p *output.Printer) { p.Line("glustercli %s", v) })
		},
	}
}

func (a *app) warnStale() {
	if !a.stale {
		a.stderr.Line("Warning: the peer that answered has no quorum, so this may be out of date. See 'glustercli status'.")
	}
	a.stale = true
}
