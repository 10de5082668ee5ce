package controller

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/internal/retry"
)

func start[K comparable](t *testing.T, cfg Config[K]) *Controller[K] {
	c := New(cfg)
	go c.Run(t.Context())
	return c
}

func TestHungRunsHoldUpNoHigherPriority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const requested = -1
		var hung atomic.Int32
		limits := Limits{Background: 4, Serving: 8, Urgent: 24}
		c := start(t, Config[int]{Limits: limits, Reconcile: func(ctx context.Context, key int) (Result, error) {
			if key != requested {
				hung.Add(1)
				<-ctx.Done()
			}
			return Result{}, nil
		}})
		for _, p := range []Priority{Background, Serving} {
			for key := range 100 {
				c.Wake(100*int(p)+key, p)
			}
			synctest.Wait()
			require.EqualValues(t, limits[p], hung.Load())
		}
		c.Wake(requested, Background)
		require.NoError(t, c.Await(t.Context(), []int{requested}))
		require.Len(t, c.Busy(), 200)
	})
}

func TestWakesDuringARunShareOneLaterRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runs atomic.Int32
		c := start(t, Config[int]{Limits: AtMost(8), Reconcile: func(context.Context, int) (Result, error) {
			runs.Add(1)
			time.Sleep(time.Second)
			return Result{}, nil
		}})
		began := time.Now()
		c.Wake(1, Background)
		synctest.Wait()
		c.Wake(1, Serving)
		require.NoError(t, c.Await(t.Context(), []int{1, 1}))
		require.Equal(t, 2*time.Second, time.Since(began))
		synctest.Wait()
		require.EqualValues(t, 2, runs.Load())
		require.Zero(t, c.Len())
	})
}

func TestOnlyAWakeCutsAPauseShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runs atomic.Int32
		c := start(t, Config[int]{Reconcile: func(context.Context, int) (Result, error) {
			runs.Add(1)
			return Result{After: time.Minute}, nil
		}})
		expect := func(want int) {
			t.Helper()
			synctest.Wait()
			require.EqualValues(t, want, runs.Load())
		}
		c.Wake(1, Serving)
		expect(1)
		c.WakeIdle(1)
		expect(1)
		c.Wake(1, Background)
		expect(2)
		time.Sleep(time.Minute)
		expect(3)
	})
}

func TestKeysWaitWhileAnotherPeerRunsTheControllerUnlessARequestWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var leads atomic.Bool
		var ran [2]atomic.Bool
		metrics := NewMetrics()
		c := start(t, Config[int]{Name: "x", Runs: leads.Load, Metrics: metrics, Reconcile: func(_ context.Context, key int) (Result, error) {
			ran[key].Store(true)
			return Result{}, nil
		}})
		c.Wake(0, Serving)
		require.NoError(t, c.Await(t.Context(), []int{1}))
		time.Sleep(time.Minute)
		require.False(t, ran[0].Load())
		require.EqualValues(t, 1, testutil.ToFloat64(metrics.queued))

		leads.Store(true)
		time.Sleep(runsInterval)
		synctest.Wait()
		require.True(t, ran[0].Load())
		require.Zero(t, testutil.ToFloat64(metrics.queued))
	})
}

func TestErrorsBackOffAndEachIsLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, lines := logtest.NewNullLogger()
		full, gone := errors.New("full"), errors.New("gone")
		outcomes := []error{full, full, full, gone, nil}
		began, metrics := time.Now(), NewMetrics()
		var times []time.Duration
		c := start(t, Config[Only]{
			Name: "x", Backoff: retry.Backoff{First: time.Second, Max: 4 * time.Second}, Log: log, Metrics: metrics,
			Reconcile: func(context.Context, Only) (Result, error) {
				times = append(times, time.Since(began)/time.Second)
				return Result{}, outcomes[len(times)-1]
			},
		})
		c.Wake(Only{}, Background)
		time.Sleep(time.Hour)
		require.Zero(t, c.Len())
		require.Equal(t, []time.Duration{0, 1, 3, 7, 11}, times)
		require.Len(t, lines.AllEntries(), 2)
		require.EqualValues(t, 4, testutil.ToFloat64(metrics.runs.WithLabelValues("x", "error")))
		require.EqualValues(t, 1, testutil.ToFloat64(metrics.runs.WithLabelValues("x", "ok")))
	})
}

func TestSourcesWakeKeysAndEndWithTheController(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runs [2]atomic.Int32
		changed := make(chan struct{})
		c := New(Config[int]{
			Sources: []Source[int]{
				OnChange(func() <-chan struct{} { return changed }, 0),
				Every(time.Minute, func(context.Context) []int { return []int{1} }),
			},
			Reconcile: func(_ context.Context, key int) (Result, error) {
				runs[key].Add(1)
				return Result{}, nil
			},
		})
		ctx, cancel := context.WithTimeout(t.Context(), 150*time.Second)
		defer cancel()
		time.AfterFunc(time.Second, func() { changed <- struct{}{} })
		c.Run(ctx)
		require.EqualValues(t, 2, runs[0].Load())
		require.EqualValues(t, 2, runs[1].Load())
		require.ErrorIs(t, c.Await(t.Context(), []int{0}), ErrStopped)
	})
}
