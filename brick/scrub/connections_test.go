package scrub

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/brick/status"
)

func TestASelfHealDaemonConnectsAfterTheMountsWhereThereIsAMerge(t *testing.T) {
	for what, c := range map[string]struct {
		found        func(since time.Duration) merges
		takes        time.Duration
		mount, heals time.Duration
		refusal      error
		quorate      bool
	}{
		"none": {found: func(time.Duration) merges { return noMerges }},
		"one":  {found: func(time.Duration) merges { return mergesChecked }, heals: status.ReconnectTime},
		"a change under way looked like one": {heals: time.Second, found: func(since time.Duration) merges {
			return map[bool]merges{true: mergesChecked}[since < time.Second]
		}},
		"a replica does not answer": {found: func(time.Duration) merges { return mergesUnchecked }, refusal: errMergesUnchecked},
		"the other replica is down": {found: func(time.Duration) merges { return mergesUnknown }, refusal: errMergesUnchecked, quorate: true},
		"this daemon is still cut off": {mount: time.Second, refusal: errMergesUnchecked, found: func(since time.Duration) merges {
			return map[bool]merges{true: mergesUnknown}[since < time.Second]
		}},
		"the check is slow": {found: func(time.Duration) merges { return noMerges }, takes: time.Minute, mount: mountTimeout, heals: time.Minute},
	} {
		for healer, want := range map[bool]time.Duration{false: c.mount, true: c.heals} {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				connections := newConnections(status.Local{}, func(context.Context, uuid.UUID) merges {
					time.Sleep(c.takes)
					return c.found(time.Since(began))
				}, func() bool { return c.quorate })
				go connections.checks.Run(t.Context())

				err := connections.await(t.Context(), uuid.New(), healer)
				require.Equal(t, map[bool]error{true: c.refusal}[healer], err, what)
				require.Equal(t, want, time.Since(began), what)
				time.Sleep(c.takes)
			})
		}
	}
}

func TestNoMergeIsRuledOutByReplicasThatAChangeCanHaveMissed(t *testing.T) {
	for replicas, takers := range map[int]int{2: 1, 3: 2, 4: 2, 5: 3} {
		require.Equal(t, mergesUnknown, mergesFrom(false, replicas, takers, takers), replicas)
		require.Equal(t, noMerges, mergesFrom(false, replicas, takers, takers-1), replicas)
	}
	require.Equal(t, mergesUnchecked, mergesFrom(true, 3, 1, 1))
	require.Equal(t, mergesChecked, mergesFrom(true, 3, 0, 0))
}
