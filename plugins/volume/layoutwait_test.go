package volume

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestAnExpansionWaitsLongerOnlyForDirectoriesThatAreBeingMade(t *testing.T) {
	for fix, want := range map[*state.LayoutFix]bool{
		{Walk: state.WalkMark}:   true,
		{Walk: state.WalkSpread}: true,
		{Walk: state.WalkSpread, Error: "a directory cannot be read"}: false,
		{Walk: state.WalkFix}: false,
		nil:                   false,
	} {
		assert.Equal(t, want, spreading(state.Volume{State: state.Started, LayoutFix: fix}), "%+v", fix)
		assert.False(t, spreading(state.Volume{State: state.Stopped, LayoutFix: fix}), "stopped, %+v", fix)
	}
}

func TestTheWaitForDirectoriesLastsUntilTheyAreMadeOrTheDaemonStops(t *testing.T) {
	p := newPool(t, gib, gib, gib)
	p.daemon(0).POST("", replica3()).is(http.StatusCreated)
	reach := func(walk state.LayoutWalk) {
		_, err := p.store.Update(t.Context(), func(c *store.Change) error {
			v, _ := c.Volume("v")
			v.State, v.LayoutFix = state.Started, &state.LayoutFix{Walk: walk}
			c.Put(v)
			return nil
		})
		require.NoError(t, err)
		p.snapshot()
	}
	outlasts := func(ctx context.Context, request time.Duration) bool {
		ctx, cancel := context.WithTimeout(ctx, request)
		defer cancel()
		awaitLayout(ctx, p.store, "v", 0, time.Hour)
		return ctx.Err() != nil
	}
	stopping, stop := context.WithCancel(t.Context())
	stop()

	p.snapshot()
	reach(state.WalkSpread)
	require.True(t, outlasts(t.Context(), 100*time.Millisecond))
	require.False(t, outlasts(rest.WithStopping(t.Context(), stopping), time.Minute))
	reach(state.WalkFix)
	require.False(t, outlasts(t.Context(), time.Minute))
}
