package wake

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestNudgesThatNobodyTookCountAsOne(t *testing.T) {
	ch := make(chan struct{}, 1)
	Nudge(ch)
	Nudge(ch)
	require.Len(t, ch, 1)
}

func TestAfterEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	require.True(t, After(ctx, 0))
	cancel()
	require.False(t, After(ctx, 0))
	require.False(t, After(ctx, time.Hour))
}

func TestLoopsWakeTogetherWheneverTheyBegan(t *testing.T) {
	const ms = time.Millisecond
	for _, beat := range []time.Time{time.Unix(1_800_000_000, 0), time.Unix(-60, 0)} {
		for _, test := range []struct{ period, early time.Duration }{
			{200 * ms, 190 * ms},
			{400 * ms, 399 * ms},
			{500 * ms, ms},
			{time.Second, time.Second},
		} {
			require.Equal(t, test.early, untilBeat(beat.Add(-test.early), test.period))
		}
	}
}

func TestALoopWithNoPeriodDoesNotWait(t *testing.T) {
	require.Zero(t, UntilBeat(0))
}
