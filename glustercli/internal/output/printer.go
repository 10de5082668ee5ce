// Package output prints lines and tables in which no text can drive the terminal.
package output

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"
)

// Printer writes text and keeps the first error, which is checked once at the end.
// All output passes through one, and no control character but a line's end gets past it.
type Printer struct {
	w   io.Writer
	err error
}

// NewPrinter returns a printer that writes to w.
func NewPrinter(w io.Writer) *Printer { return &Printer{w: w} }

// Err returns the first error of a write.
func (p *Printer) Err() error { return p.err }

// Write spells out the control characters of b, but for line ends.
func (p *Printer) Write(b []byte) (int, error) {
	if err := p.Control(visible(string(b))); err != nil {
		return 0, err
	}
	return len(b), nil
}

// Control writes text as it is, for the terminal to act on.
func (p *Printer) Control(text string) error {
	_, err := io.WriteString(p.w, text)
	if p.err == nil {
		p.err = err
	}
	return err
}

// Verbatim returns a writer to p that spells out no character. Text from a daemon
// must pass through OneLine before it goes there.
func (p *Printer) Verbatim() io.Writer { return verbatim{p} }

type verbatim struct{ printer *Printer }

func (v verbatim) Write(b []byte) (int, error) {
	if err := v.printer.Control(string(b)); err != nil {
		return 0, err
	}
	return len(b), nil
}

// Printf lets only the format begin a new line.
func (p *Printer) Printf(format string, args ...any) {
	args = slices.Clone(args)
	for i, arg := range args {
		if err, ok := arg.(error); ok {
			arg = err.Error()
		}
		if text, ok := arg.(string); ok {
			args[i] = OneLine(text)
		}
	}
	_, _ = fmt.Fprintf(p, format, args...)
}

// Lines prints each text on a line.
func (p *Printer) Lines(texts []string) {
	for _, text := range texts {
		p.Line("%s", text)
	}
}

// Line is Printf with a line end.
func (p *Printer) Line(format string, args ...any) { p.Printf(format+"\n", args...) }

// Table is rows of cells, all of one length.
type Table [][]string

// Add appends a row.
func (t *Table) Add(cells ...string) { *t = append(*t, cells) }

// Table aligns t in columns. An empty cell is shown as "-", so that the columns
// after it stay in place for awk.
func (p *Printer) Table(t Table) {
	const gap = 2
	widths := map[int]int{}
	for _, row := range t {
		for i := range row {
			row[i] = cmp.Or(OneLine(row[i]), "-")
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i]))
		}
	}
	for _, row := range t {
		last := len(row) - 1
		for i, cell := range row[:last] {
			p.Printf("%-*s", widths[i]+gap, cell)
		}
		p.Line("%s", row[last])
	}
}

// List prints a titled list, or nothing if it is empty.
func (p *Printer) List(title string, items []string) {
	if len(items) == 0 {
		return
	}
	p.Line("\n%s:", title)
	for _, item := range items {
		p.Line("  %s", item)
	}
}
