package poll

import (
	"time"

	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
)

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
