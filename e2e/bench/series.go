// Package bench measures Bricklayer beside stock glusterd, and beside the same
// disks and GlusterFS processes with no manager. BenchmarkTargets, which make
// bench runs, takes the measurements; this part sums them up and judges them.
package bench

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// A Series is the times that one piece of work took. Its methods need at least one.
type Series []time.Duration

// Median is the middle time, or the mean of the two in the middle.
func (s Series) Median() time.Duration {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// P95 is the least of the times that 95% of them do not exceed.
func (s Series) P95() time.Duration {
	return slices.Sorted(slices.Values(s))[(len(s)*95+99)/100-1]
}

// A Quantity is a number with its unit.
type Quantity struct {
	Value float64
	Unit  string
}

// Time is a duration as a Quantity.
func Time(d time.Duration) Quantity { return Quantity{d.Seconds() * 1000, "ms"} }

// Megabytes is a count of bytes as a Quantity.
func Megabytes(bytes uint64) Quantity { return Quantity{float64(bytes) / 1e6, "MB"} }

// String gives three digits, or all those of a larger whole part.
func (q Quantity) String() string {
	if q.Unit == "ms" && q.Value >= 10_000 {
		q = Quantity{q.Value / 1000, "s"}
	}
	if q.Value >= 100 || q.Value == math.Trunc(q.Value) {
		return fmt.Sprintf("%.0f %s", q.Value, q.Unit)
	}
	return fmt.Sprintf("%.3g %s", q.Value, q.Unit)
}
