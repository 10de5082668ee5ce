package bench

import (
	"fmt"
	"strconv"
	"strings"
)

// A Figure is a quantity, and what it was measured on.
type Figure struct {
	Of string
	Quantity
}

// Report collects what a run finds. Its zero value is ready to use.
type Report struct {
	targets, series [][]string
	notes           []string
}

// Faster judges a time that should be shorter than another by a factor or more.
func (r *Report) Faster(work string, ours Quantity, other Figure, factor float64) {
	ratio := other.Value / ours.Value
	r.compare(work, ours, other, fmt.Sprintf("%.2fx as fast", ratio), fmt.Sprintf("at least %gx", factor), ratio >= factor)
}

// Within judges a quantity that should be at most a factor times another.
func (r *Report) Within(work string, ours Quantity, other Figure, factor float64) {
	ratio := ours.Value / other.Value
	r.compare(work, ours, other, fmt.Sprintf("%.2fx as much", ratio), fmt.Sprintf("at most %gx", factor), ratio <= factor)
}

func (r *Report) compare(work string, ours Quantity, other Figure, ratio, target string, met bool) {
	r.targets = append(r.targets, []string{work, ours.String(), other.Of + ": " + other.String(), ratio, target, verdict(met)})
}

// Under judges a quantity that should stay below a limit in the same unit.
func (r *Report) Under(work string, ours Quantity, limit float64) {
	target := "under " + Quantity{limit, ours.Unit}.String()
	r.targets = append(r.targets, []string{work, ours.String(), "", "", target, verdict(ours.Value < limit)})
}

// None judges a count of things that should not happen.
func (r *Report) None(work string, count int64) {
	r.targets = append(r.targets, []string{work, strconv.FormatInt(count, 10), "", "", "none", verdict(count == 0)})
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

// Series lists a series among the details, and returns its median.
func (r *Report) Series(work, of string, s Series) Figure {
	median := Time(s.Median())
	r.series = append(r.series, []string{work, of, strconv.Itoa(len(s)), median.String(), Time(s.P95()).String()})
	return Figure{of, median}
}

// Single lists a lone measurement among the details, and returns it.
func (r *Report) Single(work, of string, q Quantity) Figure {
	r.series = append(r.series, []string{work, of, "1", q.String(), ""})
	return Figure{of, q}
}

// Notef adds a finding that is no figure.
func (r *Report) Notef(format string, args ...any) {
	r.notes = append(r.notes, strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " "))
}

// Markdown gives the targets, the details and the notes, leaving out what is empty.
func (r *Report) Markdown() string {
	var out strings.Builder
	table(&out, r.targets, "Work", "Bricklayer", "Compared with", "Ratio", "Target", "Result")
	table(&out, r.series, "Work", "Of", "Runs", "Median", "p95")
	for _, note := range r.notes {
		fmt.Fprintln(&out, "-", note)
	}
	return out.String()
}

func table(out *strings.Builder, rows [][]string, heads ...string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(out, "| %s |\n%s|\n", strings.Join(heads, " | "), strings.Repeat("|---", len(heads)))
	for _, row := range rows {
		fmt.Fprintf(out, "| %s |\n", strings.Join(row, " | "))
	}
	out.WriteString("\n")
}

// Least returns the smallest of one or more figures.
func Least(figures ...Figure) Figure {
	least := figures[0]
	for _, f := range figures {
		if f.Value < least.Value {
			least = f
		}
	}
	return least
}
