package scrub

import (
	"context"
	"io/fs"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func TestAFragmentIsBusyForAWhileAfterItsLastChange(t *testing.T) {
	now := time.Now()
	older, old, recent, newest := uuid.UUID{1}, uuid.UUID{2}, uuid.UUID{3}, uuid.UUID{4}
	busy, idle := busyAndIdle(map[uuid.UUID]time.Time{
		older: now.Add(-time.Hour), old: now.Add(-2 * busyFor), recent: now.Add(-busyFor / 2), newest: now,
	}, now)
	require.Equal(t, []uuid.UUID{newest, recent}, busy)
	require.Equal(t, []uuid.UUID{old, older}, idle)
}

func TestAHoldIsRenewedWellBeforeItEnds(t *testing.T) {
	now := time.Now()
	fresh, held, ending, ended := uuid.UUID{1}, uuid.UUID{2}, uuid.UUID{3}, uuid.UUID{4}
	h := holdEnds{held: now.Add(indexHold), ending: now.Add(2 * indexPoll), ended: now}
	require.Equal(t, []uuid.UUID{fresh, ending, ended}, h.due([]uuid.UUID{fresh, held, ending, ended}, now))
}

func TestAStreamOfNewFilesTakesNoHoldFromAFileThatHasOne(t *testing.T) {
	now, log := time.Now(), uuid.UUID{0xff, 0xff}
	var files []uuid.UUID
	for i := range 2 * maxHeldHeals {
		files = append(files, uuid.UUID{byte(i)})
	}
	due := holdEnds{log: now.Add(indexPoll)}.due(append(files, log), now)
	require.Len(t, due, maxHeldHeals)
	require.Contains(t, due, log)
}

func TestAFileThatIsMissingOrBeingHealedKeepsNoOtherFromItsHold(t *testing.T) {
	missing, healing, other := uuid.UUID{1}, uuid.UUID{2}, uuid.UUID{3}
	mend := func(ctx context.Context, m wire.FragmentRepair) error {
		switch m.GFID {
		case missing:
			return fs.ErrNotExist
		case healing:
			<-ctx.Done()
		}
		return ctx.Err()
	}
	taken, err := askHolds(t.Context(), mend, state.Subvol{Slots: make([]state.Slot, 3)}, []uuid.UUID{missing, healing, other}, indexHold)
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.Equal(t, []uuid.UUID{other}, taken)
}
