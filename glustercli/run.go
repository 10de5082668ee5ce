// Package glustercli is the command-line client of a Bricklayer pool.
//
// Results go to standard output; errors, warnings, questions and progress go to
// standard error. The exit status is 0 for success and 1 for a failure; "status"
// has two more for a pool that is unwell.
//
// This package has the root command. Each group of commands is a package below it,
// and what they share is below internal. The scripts in testdata run them all.
package glustercli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/glustercli/cluster"
	"github.com/bricklayer-storage/bricklayer/glustercli/credential"
	"github.com/bricklayer-storage/bricklayer/glustercli/device"
	"github.com/bricklayer-storage/bricklayer/glustercli/events"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cli"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/cliflag"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/connect"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/console"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/poll"
	"github.com/bricklayer-storage/bricklayer/glustercli/job"
	"github.com/bricklayer-storage/bricklayer/glustercli/peer"
	"github.com/bricklayer-storage/bricklayer/glustercli/status"
	"github.com/bricklayer-storage/bricklayer/glustercli/volume"
	"github.com/bricklayer-storage/bricklayer/internal/version"
)

const exitFailure = 1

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
	return newInvocation(p).run(ctx)
}

// Command returns the tree of commands, for making man pages and completions.
// To carry one out, use Run.
func Command() *cobra.Command {
	return newInvocation(Process{Stdout: io.Discard, Stderr: io.Discard, Getenv: func(string) string { return "" }}).rootCommand()
}

// invocation joins the parts that one run of the program needs.
type invocation struct {
	args         []string
	console      *console.Console
	connector    *connect.Connector
	pollInterval time.Duration
	// xml is a flag of GlusterD2's, which only draws a warning.
	xml bool
}

func newInvocation(p Process) *invocation {
	return &invocation{
		args:         p.Args,
		console:      console.New(p.Stdin, p.Stdout, p.Stderr, p.Getenv),
		connector:    &connect.Connector{Getenv: p.Getenv, DefaultSecretFile: "/var/lib/glusterd2/auth"},
		pollInterval: time.Second,
	}
}

func (in *invocation) run(ctx context.Context) int {
	stdout, stderr := in.console.Stdout, in.console.Stderr
	root := in.rootCommand()
	// Given nil, cobra would read the real arguments of the process.
	root.SetArgs(append([]string{}, in.args...))
	// Cobra prints only this program's own words there, and shells need the tabs in its completions.
	root.SetOut(stdout.Verbatim())
	root.SetErr(stderr)

	err := root.ExecuteContext(client.OnStale(ctx, in.console.WarnStale))
	exit, onlyStatus := errors.AsType[cli.ExitStatus](err)
	if onlyStatus {
		err = nil
	}
	if err == nil && stdout.Err() != nil {
		err = fmt.Errorf("write the output: %w", stdout.Err())
	}
	if err == nil {
		return int(exit)
	}
	stderr.Printf("Error: ")
	stderr.Lines(output.LinesOf(err))
	if hint := in.advice(err); hint != "" {
		stderr.Lines(strings.Split(hint, "\n"))
	}
	return exitFailure
}

// advice returns what to do about err, or "" if err says it all.
func (in *invocation) advice(err error) string {
	if usage, ok := errors.AsType[cli.UsageError](err); ok {
		return usage.Advice()
	}
	return in.connector.Advice(err)
}

func (in *invocation) rootCommand() *cobra.Command {
	build := cli.Builder{Connect: in.connect}
	root := cli.Group("glustercli", "Manage a GlusterFS pool through glusterd2",
		status.Command(build),
		peer.Command(build),
		device.Command(build),
		volume.Command(build),
		cluster.Command(build),
		job.Command(build),
		events.Command(build),
		credential.Command(build),
		versionCommand(in.console),
	)
	root.Version = version.String()
	root.SetVersionTemplate("glustercli {{.Version}}\n")
	root.SilenceErrors = true
	root.SilenceUsage = true
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return cli.UsageError{Command: cmd, Err: err} })

	flags := root.PersistentFlags()
	in.connector.Register(flags)
	in.console.Register(flags)
	flags.BoolVar(&in.xml, "xml", false, "")
	flags.Lookup("xml").Hidden = true
	cliflag.AcceptSpellings(root)
	return root
}

func (in *invocation) connect(ctx context.Context) (cli.Env, error) {
	if in.xml {
		in.console.Stderr.Line("Warning: --xml has no effect. Use --json.")
	}
	c, err := in.connector.Client(in.console.Stderr)
	if err != nil {
		return cli.Env{}, err
	}
	c.ChooseEndpoint(ctx)
	poller := poll.Poller{Client: c, Console: in.console, Interval: in.pollInterval}
	return cli.Env{Client: c, Console: in.console, Poller: poller}, nil
}

func versionCommand(con *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Show the version of glustercli; 'peer list' shows those of the daemons",
		Args:  cli.Arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			v := version.String()
			return con.Done(map[string]string{"version": v}, "glustercli %s", v)
		},
	}
}
