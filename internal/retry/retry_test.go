package retry

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestPausesDoubleUpToTheLongest(t *testing.T) {
	b := Backoff{First: time.Second, Max: 5 * time.Second}
	for failures, want := range map[int]time.Duration{1: 1, 2: 2, 3: 4, 4: 5, 1 << 40: 5} {
		require.Equal(t, want*time.Second, b.After(failures), failures)
	}
}

func TestUntilEndsWithSuccessAFailureOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, began, tries := Backoff{First: time.Second, Max: time.Minute}, time.Now(), 0
		require.NoError(t, b.Until(t.Context(), func() (bool, error) {
			tries++
			return tries == 4, nil
		}))
		require.Equal(t, 7*time.Second, time.Since(began))

		failure := errors.New("refused")
		require.Equal(t, failure, b.Until(t.Context(), func() (bool, error) { return false, failure }))

		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		require.ErrorIs(t, b.Until(ctx, func() (bool, error) { return false, nil }), context.DeadlineExceeded)
	})
}
