package brick

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

func always() bool { return true }

func TestHungBacklogHoldsUpNeitherStartedVolumesNorRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const requested = -1
		var hung atomic.Int32
		q := newQueue(func(ctx context.Context, key int) time.Duration {
			if key != requested {
				hung.Add(1)
				<-ctx.Done()
			}
			return 0
		}, always)
		go q.run(t.Context())
		for _, l := range []lane{background, serving} {
			for key := range 100 {
				q.wake(100*int(l)+key, l)
			}
			synctest.Wait()
			require.EqualValues(t, l.limit(), hung.Load())
		}
		q.wake(requested, background)
		require.NoError(t, q.await(t.Context(), []int{requested}))
	})
}

func TestWakesDuringARunShareOneLaterRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runs atomic.Int32
		q := newQueue(func(context.Context, int) time.Duration {
			runs.Add(1)
			time.Sleep(time.Second)
			return 0
		}, always)
		go q.run(t.Context())
		began := time.Now()
		q.wake(1, background)
		synctest.Wait()
		q.wake(1, serving)
		require.NoError(t, q.await(t.Context(), []int{1, 1}))
		require.Equal(t, 2*time.Second, time.Since(began))
		synctest.Wait()
		require.EqualValues(t, 2, runs.Load())
		require.Empty(t, q.jobs)
	})
}

func TestOnlyAWakeCutsAPauseShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runs atomic.Int32
		var open atomic.Bool
		q := newQueue(func(context.Context, int) time.Duration {
			runs.Add(1)
			return time.Minute
		}, open.Load)
		go q.run(t.Context())
		expect := func(want int) {
			t.Helper()
			synctest.Wait()
			require.EqualValues(t, want, runs.Load())
		}
		q.wake(1, serving)
		expect(0)
		open.Store(true)
		wake.Nudge(q.ready)
		expect(1)
		q.wakeIdle(1)
		expect(1)
		q.wake(1, background)
		expect(2)
		time.Sleep(time.Minute)
		expect(3)
	})
}
