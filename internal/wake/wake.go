// Package wake has the ways in which a loop is woken: by a signal, by the end
// of a delay, and on a beat.
package wake

import (
	"context"
	"time"
)

// Nudge signals on a channel with room for one value, and never waits. Signals
// that come before the receiver looks count as one.
func Nudge(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// After waits for the delay or the end of ctx, and reports whether ctx lives on.
func After(ctx context.Context, delay time.Duration) bool {
	select {
	case <-time.After(delay):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// UntilBeat is the delay for a loop that looks at something once a period: up
// to the clock's next multiple of it. Such loops then wake together, and waking
// the process costs more than most looks do. The delay can be next to nothing,
// and is never more than the period, however the clock is set.
func UntilBeat(period time.Duration) time.Duration { return untilBeat(time.Now(), period) }

func untilBeat(now time.Time, period time.Duration) time.Duration {
	return now.Truncate(period).Add(period).Sub(now.Round(0))
}
