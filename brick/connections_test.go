package brick

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
)

func TestASelfHealDaemonConnectsAfterTheMountsWhereThereIsAMerge(t *testing.T) {
	for what, c := range map[string]struct {
		found        func(since time.Duration) merges
		takes        time.Duration
		mount, heals time.Duration
		refusal      error
	}{
		"none": {found: func(time.Duration) merges { return noMerges }},
		"one":  {found: func(time.Duration) merges { return mergesChecked }, heals: reconnectTime},
		"a change under way looked like one": {heals: time.Second, found: func(since time.Duration) merges {
			return map[bool]merges{true: mergesChecked}[since < time.Second]
		}},
		"a replica does not answer": {found: func(time.Duration) merges { return mergesUnchecked }, refusal: errMergesUnchecked},
		"the check is slow":         {found: func(time.Duration) merges { return noMerges }, takes: time.Minute, mount: mountPatience, heals: time.Minute},
	} {
		for healer, want := range map[bool]time.Duration{false: c.mount, true: c.heals} {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				connections := newConnections(func(context.Context, uuid.UUID) merges {
					time.Sleep(c.takes)
					return c.found(time.Since(began))
				})
				go connections.checks.run(t.Context())

				err := connections.await(t.Context(), uuid.New(), healer)
				require.Equal(t, map[bool]error{true: c.refusal}[healer], err, what)
				require.Equal(t, want, time.Since(began), what)
				time.Sleep(c.takes)
			})
		}
	}
}
