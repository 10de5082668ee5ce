package leader

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/controller"
)

func TestStepsGoInOrderAndAFailedOneHoldsBackNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var taken []string
		step := func(what string, err error) Step {
			return Step{What: what, Do: func(context.Context) (bool, error) {
				taken = append(taken, what)
				return false, err
			}}
		}
		log, hook := test.NewNullLogger()
		full := errors.New("full")
		l := New(Config{Log: log, Steps: []Step{step("add", nil), step("drop", full), step("raise", errors.New("gone"))}})
		began := time.Now()
		for range 2 {
			result, err := l.reconcile(t.Context(), controller.Only{})
			require.ErrorIs(t, err, full)
			require.LessOrEqual(t, result.After, busyInterval)
		}
		require.Equal(t, []string{"add", "drop", "raise", "add", "drop", "raise"}, taken)
		require.Equal(t, 2*failureDelay, time.Since(began))
		require.Len(t, hook.Entries, 1)
		require.Equal(t, "cannot drop yet", hook.LastEntry().Message)
	})
}
