// Package cli makes commands and groups of them, which all read their arguments alike.
package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/console"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/poll"
)

// Unlimited is the most arguments of a command that takes any number.
const Unlimited = math.MaxInt

// Env is what an action works with.
type Env struct {
	Client  *client.Client
	Console *console.Console
	Poller  poll.Poller
}

// Action is the work of a command that talks to a daemon.
type Action func(ctx context.Context, env Env, args []string) error

// Builder makes the commands that talk to a daemon.
type Builder struct {
	// Connect runs once the command line is read, before the action.
	Connect func(ctx context.Context) (Env, error)
}

// Command returns a command that takes least to most arguments and runs do.
func (b Builder) Command(use, short string, least, most int, do Action) *cobra.Command {
	return &cobra.Command{
		Use:   use,
		Short: short,
		RunE: func(cmd *cobra.Command, args []string) error {
			args, err := takeBareForce(cmd, args, least)
			if err != nil {
				return err
			}
			if err := Arguments(least, most)(cmd, args); err != nil {
				return err
			}
			env, err := b.Connect(cmd.Context())
			if err != nil {
				return err
			}
			return do(cmd.Context(), env, args)
		},
	}
}

// takeBareForce reads the word "force" as --force, as GlusterD2 does, unless the
// command needs it as an argument: a volume may have that name.
func takeBareForce(cmd *cobra.Command, args []string, least int) ([]string, error) {
	const force = "force"
	i := slices.Index(args, force)
	if i < 0 || len(args) <= least || cmd.Flags().Lookup(force) == nil {
		return args, nil
	}
	return slices.Delete(slices.Clone(args), i, i+1), cmd.Flags().Set(force, "true")
}

// Arguments accepts least to most arguments.
func Arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return UsageError{cmd, errors.New("an argument is missing")}
		case len(args) > most:
			return UsageError{cmd, fmt.Errorf("unexpected argument %q", args[most])}
		}
		return nil
	}
}

// Group returns a command that only holds others. Left to itself, cobra answers
// a mistyped subcommand with help and the status of success.
func Group(use, short string, commands ...*cobra.Command) *cobra.Command {
	g := &cobra.Command{
		Use:                        use,
		Short:                      short,
		Args:                       cobra.ArbitraryArgs,
		SuggestionsMinimumDistance: 2,
		// A mistyped subcommand's flags are unknown here, and are not the fault.
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				cmd.PrintErr(cmd.UsageString())
				return errors.New("a command is missing")
			}
			err := fmt.Errorf("unknown command %q", args[0])
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				err = fmt.Errorf("%w: did you mean %q?", err, near[0])
			}
			return UsageError{cmd, err}
		},
	}
	g.AddCommand(commands...)
	return g
}

// UsageError is a command line that Command cannot take.
type UsageError struct {
	Command *cobra.Command
	Err     error
}

func (e UsageError) Error() string { return e.Err.Error() }

// Advice shows how the command is used.
func (e UsageError) Advice() string {
	if !e.Command.HasSubCommands() {
		return fmt.Sprintf("Usage: %s\nSee '%s --help'.", e.Command.UseLine(), e.Command.CommandPath())
	}
	return fmt.Sprintf("See '%s --help'.", e.Command.CommandPath())
}

// ExitStatus is returned by an action that has printed its result, and has nothing
// to add but a status other than 0.
type ExitStatus int

func (s ExitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }
