package heal

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// distantLocker grants each directory after two round trips.
type distantLocker struct{ Locker }

func (distantLocker) TryName(context.Context, wire.Name) error { return nil }

func (distantLocker) LockDirectory(ctx context.Context, _ string, _ uuid.UUID) error {
	time.Sleep(400 * time.Microsecond)
	return ctx.Err()
}

func TestATreeThatWasMadeTwiceCanBeLocked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := parseViews("b b b | ba+ ba+ ba+")
		s.bricks[1][0].Hidden = map[uuid.UUID]wire.Access{}
		for range 1500 {
			s.bricks[1][0].Hidden[uuid.New()] = wire.Access{}
		}
		subvol := state.Subvol{Slots: make([]state.Slot, 3)}
		r := Reunion{Subvols: []state.Subvol{subvol, subvol}}
		r.Connect = func(context.Context, state.Slot, int) (Locker, error) { return distantLocker{}, nil }
		require.NoError(t, r.lock(t.Context(), s, map[uuid.UUID]Locker{}))
	})
}
