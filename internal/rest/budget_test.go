package rest

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestReportsGetWhatIsLeftOfAReadsTime(t *testing.T) {
	const ms = time.Millisecond
	for spent, want := range map[time.Duration]time.Duration{
		0: time.Second, 700 * ms: time.Second, 1200 * ms: 500 * ms, 1600 * ms: 250 * ms, 4 * time.Second: time.Second,
	} {
		require.Equal(t, want, reportLimitAfter(spent), "after %s", spent)
	}
}

func TestAReadThatWaitedOutAnElectionStillEndsWithinTwoSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		arrival := time.Now().Add(-1100 * time.Millisecond)
		ctx, cancel := ForReports(WithArrival(t.Context(), arrival))
		defer cancel()
		deadline, _ := ctx.Deadline()
		require.Less(t, deadline.Sub(arrival), 2*time.Second)
	})
}
