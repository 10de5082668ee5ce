package glustercli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// unlimited is the most arguments of a command that takes any number.
const unlimited = math.MaxInt

// action is the work of a command that talks to a daemon.
type action func(ctx context.Context, args []string) error

// command returns a command that takes least to most arguments and runs do with
// a.client set.
func (a *app) command(use, short string, least, most int, do action) *cobra.Command {
	return &cobra.Command{
		Use:   use,
		Short: short,
		RunE: func(cmd *cobra.Command, args []string) error {
			args, err := takeBareForce(cmd, args, least)
			if err != nil {
				return err
			}
			if err := arguments(least, most)(cmd, args); err != nil {
				return err
			}
			if err := a.connect(); err != nil {
				return err
			}
			a.client.ChooseEndpoint(cmd.Context())
			return do(cmd.Context(), args)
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

func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return usageError{cmd, errors.New("an argument is missing")}
		case len(args) > most:
			return usageError{cmd, fmt.Errorf("unexpected argument %q", args[most])}
		}
		return nil
	}
}

// group returns a command that only holds others. Left to itself, cobra answers
// a mistyped subcommand with help and the status of success.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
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
			return usageError{cmd, err}
		},
	}
	g.AddCommand(commands...)
	return g
}

// confirmInPerson is confirm for a command that GlusterD2 runs without a
// question. Its scripts must go on working, so only a person is asked.
func (a *app) confirmInPerson(question string) error {
	if !a.terminal.input {
		return nil
	}
	return a.confirm(question)
}

// confirm returns nil if the user agrees to question or passed -y.
func (a *app) confirm(question string) error {
	if a.flags.yes {
		return nil
	}
	a.stderr.Printf("%s [y/N] ", question)
	answer, err := bufio.NewReader(a.process.Stdin).ReadString('\n')
	if err != nil {
		a.stderr.Line("")
	}
	switch answer = strings.ToLower(strings.TrimSpace(answer)); {
	case answer == "y" || answer == "yes":
		return nil
	case answer == "" && err != nil:
		return errors.New("got no answer, so nothing was changed: pass -y to go ahead without the question")
	default:
		return errors.New("not confirmed, so nothing was changed")
	}
}
