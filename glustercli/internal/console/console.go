// Package console is one invocation's dealings with its user: results, warnings,
// questions and progress.
package console

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/pflag"

	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
)

// Console has the standard streams, and the flags that say how to use them.
type Console struct {
	Stdin io.Reader
	// Stdout takes results, and Stderr all else.
	Stdout, Stderr *output.Printer
	// RawStderr is for what draws on the terminal itself. Nothing written to it is spelt out.
	RawStderr io.Writer
	Terminal  Terminal
	// JSON is set by --json, and Yes by -y.
	JSON, Yes bool

	// stale is set by the first answer from a peer without quorum.
	stale bool
	// staleMuted is set if there is to be no warning of that.
	staleMuted bool
}

// New returns a console on the given streams.
func New(stdin io.Reader, stdout, stderr io.Writer, getenv func(key string) string) *Console {
	return &Console{
		Stdin:     stdin,
		Stdout:    output.NewPrinter(stdout),
		Stderr:    output.NewPrinter(stderr),
		RawStderr: stderr,
		Terminal:  terminalOf(stdin, stderr, getenv),
	}
}

// Register adds the console's flags to f.
func (c *Console) Register(f *pflag.FlagSet) {
	f.BoolVarP(&c.Yes, "script-mode", "y", false, "go ahead without asking")
	f.BoolVar(&c.JSON, "json", false, "print the API's objects as JSON")
}

// Show prints a command's result: object with --json, or else whatever text writes.
func (c *Console) Show(object any, text func(*output.Printer)) error {
	if !c.JSON {
		text(c.Stdout)
		return nil
	}
	encoder := json.NewEncoder(c.Stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(object); err != nil {
		return fmt.Errorf("write the output: %w", err)
	}
	return nil
}

// Done is Show for a result of one line.
func (c *Console) Done(object any, format string, args ...any) error {
	return c.Show(object, func(p *output.Printer) { p.Line(format, args...) })
}

// ConfirmInPerson is Confirm for a command that GlusterD2 runs without a
// question. Its scripts must go on working, so only a person is asked.
func (c *Console) ConfirmInPerson(question string) error {
	if !c.Terminal.Input {
		return nil
	}
	return c.Confirm(question)
}

// Confirm returns nil if the user agrees to question or passed -y.
func (c *Console) Confirm(question string) error {
	if c.Yes {
		return nil
	}
	c.Stderr.Printf("%s [y/N] ", question)
	answer, err := bufio.NewReader(c.Stdin).ReadString('\n')
	if err != nil {
		c.Stderr.Line("")
	}
	answer = strings.ToLower(strings.TrimSpace(answer))
	switch {
	case answer == "y" || answer == "yes":
		return nil
	case answer == "" && err != nil:
		return errors.New("got no answer, so nothing was changed: pass -y to go ahead without the question")
	default:
		return errors.New("not confirmed, so nothing was changed")
	}
}

// WarnStale says, once, that a peer without quorum has answered.
func (c *Console) WarnStale() {
	if !c.stale && !c.staleMuted {
		c.Stderr.Line("Warning: the peer that answered has no quorum, so this may be out of date. See 'glustercli status'.")
	}
	c.stale = true
}

// MuteStale drops that warning, for a command that says so in its own way.
func (c *Console) MuteStale() { c.staleMuted = true }

// Stale reports whether a peer without quorum has answered.
func (c *Console) Stale() bool { return c.stale }
