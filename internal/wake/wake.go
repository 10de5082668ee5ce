// Package wake has the two ways in which a loop is woken: by a signal, and by
// the end of a delay.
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
