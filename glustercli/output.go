package glustercli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// printer writes text and keeps the first error, which is checked once at the end.
// All output passes through one, and no control character but a line's end gets past it.
type printer struct {
	w   io.Writer
	err error
}

func (p *printer) Write(b []byte) (int, error) {
	if err := p.control(visible(string(b))); err != nil {
		return 0, err
	}
	return len(b), nil
}

// control writes text as it is, for the terminal to act on.
func (p *printer) control(text string) error {
	_, err := io.WriteString(p.w, text)
	if p.err == nil {
		p.err = err
	}
	return err
}

// verbatim writes to a printer with no character spelt out.
type verbatim struct{ *printer }

func (v verbatim) Write(b []byte) (int, error) {
	if err := v.control(string(b)); err != nil {
		return 0, err
	}
	return len(b), nil
}

// printf lets only the format begin a new line.
func (p *printer) printf(format string, args ...any) {
	args = slices.Clone(args)
	for i, arg := range args {
		if err, ok := arg.(error); ok {
			arg = err.Error()
		}
		if text, ok := arg.(string); ok {
			args[i] = oneLine(text)
		}
	}
	_, _ = fmt.Fprintf(p, format, args...)
}

// lines prints each text on a line.
func (p *printer) lines(texts []string) {
	for _, text := range texts {
		p.line("%s", text)
	}
}

func (p *printer) line(format string, args ...any) { p.printf(format+"\n", args...) }

// table is rows of cells, all of one length.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

// table aligns t in columns. An empty cell is shown as "-", so that the columns
// after it stay in place for awk.
func (p *printer) table(t table) {
	const gap = 2
	widths := map[int]int{}
	for _, row := range t {
		for i := range row {
			row[i] = cmp.Or(oneLine(row[i]), "-")
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i]))
		}
	}
	for _, row := range t {
		last := len(row) - 1
		for i, cell := range row[:last] {
			p.printf("%-*s", widths[i]+gap, cell)
		}
		p.line("%s", row[last])
	}
}

// list prints a titled list, or nothing if it is empty.
func (p *printer) list(title string, items []string) {
	if len(items) == 0 {
		return
	}
	p.line("\n%s:", title)
	for _, item := range items {
		p.line("  %s", item)
	}
}

// show prints a command's result: object with --json, or else whatever text writes.
func (a *app) show(object any, text func(*printer)) error {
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
	return a.show(object, func(p *printer) { p.line(format, args...) })
}

func yesNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}

// unlessZero formats a number for which zero means that there is none.
func unlessZero(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

// pairs lists m as key=value in the order of its keys, without the keys that
// belong to the daemon.
func pairs(m map[string]string) []string {
	var list []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if !strings.HasPrefix(key, "_") {
			list = append(list, key+"="+m[key])
		}
	}
	return list
}

// stateWithModes adds to a state what an operator has asked of a peer or a device.
func stateWithModes(state string, maintenance, draining bool) string {
	if maintenance {
		state += ",maintenance"
	}
	if draining {
		state += ",draining"
	}
	return state
}
