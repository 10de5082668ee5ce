package join

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

func TestAStoreThatStallsDoesNotMakeADaemonOccupied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		after := func(refusals ...string) error {
			_, err := loneGreeting(t.Context(), func(context.Context, struct{}) (g greeting, _ error) {
				g.Refusal, refusals = refusals[0], refusals[1:]
				return g, nil
			})
			return err
		}
		require.NoError(t, after(storeSilent, storeSilent, ""))
		require.ErrorIs(t, after(storeSilent, "it has volumes"), ErrOccupied)
	})
}
