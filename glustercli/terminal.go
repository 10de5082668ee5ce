package glustercli

import (
	"encoding/json"
	"fmt"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
)

// terminal is what a person is attached to. Its zero value is a script.
type terminal struct {
	// input is set if someone can answer a question.
	input bool
	// width is that of standard error, or 0 if a line cannot be redrawn there.
	width int
}

func terminalOf(p Process) terminal {
	var t terminal
	out, isFile := p.Stderr.(*os.File)
	if !isFile || !term.IsTerminal(int(out.Fd())) {
		return t
	}
	if in, isFile := p.Stdin.(*os.File); isFile {
		t.input = term.IsTerminal(int(in.Fd()))
	}
	if width, _, err := term.GetSize(int(out.Fd())); err == nil && p.Getenv("TERM") != "dumb" {
		t.width = width
	}
	return t
}

// progress shows how long work fares: on a terminal in one line that is
// redrawn, and in a pipe with a line for each change.
type progress struct {
	out   *output.Printer
	width int
	last  string
	drawn bool
}

const eraseLine = "\r\x1b[K"

func (p *progress) update(state string, elapsed time.Duration) {
	if p.width > 1 {
		// A line that wraps could not be erased.
		_ = p.out.Control(eraseLine) // the printer keeps the error
		p.out.Printf("%.*s", p.width-1, "["+elapsed.Round(time.Second).String()+"] "+state)
		p.drawn = true
	} else if state != p.last {
		p.out.Line("Waiting: %s", state)
	}
	p.last = state
}

// erase clears the terminal's line for other output.
func (p *progress) erase() {
	if p.drawn {
		_ = p.out.Control(eraseLine) // the printer keeps the error
	}
	p.drawn = false
}

// show prints a command's result: object with --json, or else whatever text writes.
func (a *app) show(object any, text func(*output.Printer)) error {
	if !a.flags.json {
		text(a.stdout)
		return nil
	}
	encoder := json.NewEncoder(a.stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(object); err != nil {
		return fmt.Errorf("write the output: %w", err)
	}
	return nil
}

// done is show for a result of one line.
func (a *app) done(object any, format string, args ...any) error {
	return a.show(object, func(p *output.Printer) { p.Line(format, args...) })
}
