package pending

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

func TestACreateIsLeftToACreatorThatMayBeAlive(t *testing.T) {
	online := creator{online: true}
	require.False(t, mayTakeOver(online, silentCreatorTimeout))
	require.True(t, mayTakeOver(online, transaction.AnswerTimeout+time.Second))
	require.True(t, mayTakeOver(creator{}, 0))

	silent := creator{leased: true}
	require.False(t, mayTakeOver(silent, 0))
	require.True(t, mayTakeOver(silent, silentCreatorTimeout+time.Second))
}

func TestWhatARequestHoldsIsLookedAtAgainUntilItsRecordIsFinal(t *testing.T) {
	f := New(Config{})
	v := state.Volume{ID: uuid.New(), Expansion: &state.Expansion{ID: uuid.New()}}
	id := v.Expansion.ID
	defer f.Hold(id)()
	require.Equal(t, []uuid.UUID{id}, f.note([]store.Event{{New: v}}))
	result, err := f.reconcile(t.Context(), id)
	require.NoError(t, err)
	require.Equal(t, lookInterval, result.After)

	require.Empty(t, f.note([]store.Event{{Old: v, New: state.Volume{ID: v.ID}}}))
	result, err = f.reconcile(t.Context(), id)
	require.NoError(t, err)
	require.Zero(t, result)
}
