// Package retry spaces the attempts at something that fails or is not ready.
package retry

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

// Backoff is pauses that double from First, up to Max.
type Backoff struct {
	First, Max time.Duration
}

// Pauses returns a function that gives each pause in turn.
func (b Backoff) Pauses() func() time.Duration {
	return (&backoff.ExponentialBackOff{InitialInterval: b.First, MaxInterval: b.Max, Multiplier: 2}).NextBackOff
}

// After is the pause after a number of failures in a row, one or more.
func (b Backoff) After(failures int) time.Duration {
	next := b.Pauses()
	pause := next()
	for ; failures > 1 && pause < b.Max; failures-- {
		pause = next()
	}
	return pause
}

// Until calls try, at once and then after each pause, until it is done or fails.
// It returns the error of try or of ctx.
func (b Backoff) Until(ctx context.Context, try func() (done bool, err error)) error {
	next := b.Pauses()
	for {
		if done, err := try(); done || err != nil {
			return err
		}
		if !wake.After(ctx, next()) {
			return ctx.Err()
		}
	}
}
