package job

import (
	"fmt"
	"strings"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/size"
)

// shortID is enough of an id to name a job by.
func shortID(j api.Job) string { return j.ID.String()[:8] }

// title says what a job does, as in "rebuild of data".
func title(j api.Job) string {
	if j.Target == "" {
		return j.Kind
	}
	return j.Kind + " of " + j.Target
}

// label names a job in a sentence.
func label(j api.Job) string { return fmt.Sprintf("job %s (%s)", shortID(j), title(j)) }

// standing is a job's state, how far it has come, and its message.
func standing(j api.Job) string {
	text := string(j.State)
	if done := amount(j); done != "" {
		text += ", " + done
	}
	if j.Message != "" {
		text += ": " + j.Message
	}
	return text
}

// amount is how much is done and, if that is known, of how much. It is empty if
// the job has counted nothing.
func amount(j api.Job) string {
	switch {
	case j.Total == 0 && j.Done == 0:
		return ""
	case j.Unit == "bytes" && j.Total == 0:
		return size.Format(j.Done)
	case j.Unit == "bytes":
		return size.Format(j.Done) + " of " + size.Format(j.Total)
	case j.Total == 0:
		return quantity(j.Done, j.Unit)
	}
	return fmt.Sprintf("%d of %s", j.Done, quantity(j.Total, j.Unit))
}

func quantity(n uint64, unit string) string {
	if n == 1 {
		unit = strings.TrimSuffix(unit, "s")
	}
	return strings.TrimSpace(fmt.Sprintf("%d %s", n, unit))
}

// bar draws a job's progress. It is empty if the total is not known.
func bar(j api.Job) string {
	const width = 12
	var percent int64
	switch {
	case j.State == api.JobDone:
		percent = 100
	case j.Total == 0:
		return ""
	default:
		// A total can be an estimate, and only a job that is Done has nothing left.
		percent = int64(min(99, 100*float64(j.Done)/float64(j.Total)))
	}
	var drawn strings.Builder
	progress := decor.Statistics{AvailableWidth: width, Total: 100, Current: percent, Completed: percent == 100}
	_ = mpb.BarStyle().Build().Fill(&drawn, progress) // a Builder takes every write
	return fmt.Sprintf("%s %3d%%", drawn.String(), percent)
}
