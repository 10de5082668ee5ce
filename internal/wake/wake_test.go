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
