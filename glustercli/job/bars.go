package job

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/console"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/phrase"
)

// bars is a display for a terminal, with a bar for each job that has not ended. A bar
// is cut to the terminal's width, so why a job is not running is also printed above them.
type bars struct {
	progress *mpb.Progress
	above    lines
	// rows shows the first jobs, and has at most mostRows: what scrolls off the screen cannot be redrawn.
	rows     []*row
	mostRows int
	footer   *row
}

// newBars draws on screen until erase is called. interval is the time between updates.
func newBars(screen io.Writer, terminal console.Terminal, interval time.Duration) *bars {
	const longestFrame = 200 * time.Millisecond
	progress := mpb.New(mpb.WithOutput(screen), mpb.ForceTTY(), mpb.WithWidth(terminal.Width),
		mpb.WithAutoRefresh(), mpb.WithRefreshRate(min(interval, longestFrame)))
	return &bars{
		progress: progress,
		above:    lines{out: output.NewPrinter(progress), skipRunning: true},
		// The footer and the cursor take a line each.
		mostRows: max(1, terminal.Height-2),
		footer:   newRow(progress, math.MaxInt, []string{""}),
	}
}

func (b *bars) jobs(jobs []api.Job) {
	b.above.jobs(jobs)
	left := unended(jobs)
	shown := left[:min(len(left), b.mostRows)]
	for i, j := range shown {
		cells := []string{shortID(j), title(j), string(j.State), cmp.Or(bar(j), "total unknown"), amount(j), j.Message}
		if i < len(b.rows) {
			b.rows[i].set(cells...)
		} else {
			b.rows = append(b.rows, newRow(b.progress, i, cells))
		}
	}
	b.keepRows(len(shown))
	footer := "Waiting for " + phrase.Count(len(left), "job")
	if len(shown) < len(left) {
		footer += fmt.Sprintf(", %d not shown", len(left)-len(shown))
	}
	b.footer.set(footer + ". Ctrl-C ends only the wait.")
}

func (b *bars) unanswered(why string) {
	b.above.unanswered(why)
	b.footer.set("Waiting for an answer, so the bars may be out of date.")
}

// keepRows removes all rows but the first n.
func (b *bars) keepRows(n int) {
	for _, r := range b.rows[n:] {
		r.remove()
	}
	b.rows = b.rows[:n]
}

// erase ends the drawing, and leaves only the lines above the bars.
func (b *bars) erase() {
	b.keepRows(0)
	b.footer.remove()
	b.progress.Wait()
}

// row is a line that is redrawn. Its cells, but for the last, line up with those of other rows.
type row struct {
	// bar is nil if the screen had failed.
	bar *mpb.Bar
	// cells is read by the goroutine that draws.
	cells atomic.Pointer[[]string]
}

func newRow(progress *mpb.Progress, position int, cells []string) *row {
	r := &row{}
	r.set(cells...)
	columns := make([]decor.Decorator, len(cells))
	for i := range cells {
		var width decor.WC
		if i < len(cells)-1 {
			width = decor.WCSyncSpaceR
		}
		columns[i] = decor.Any(func(decor.Statistics) string { return (*r.cells.Load())[i] }, width)
	}
	// The bar is one of the cells. As mpb's filler, it would get only the room that the message leaves.
	r.bar, _ = progress.Add(0, nil, mpb.PrependDecorators(columns...), mpb.BarFillerTrim(), mpb.BarPriority(position))
	return r
}

// set changes the cells, whose number stays the same.
func (r *row) set(cells ...string) {
	visible := make([]string, len(cells))
	for i, cell := range cells {
		visible[i] = output.OneLine(cell)
	}
	r.cells.Store(&visible)
}

func (r *row) remove() {
	// mpb draws it once more.
	r.set(make([]string, len(*r.cells.Load()))...)
	if r.bar != nil {
		r.bar.Abort(true)
	}
}
