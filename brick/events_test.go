package brick

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/brickport"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestABacklogIsWorkedOffAFewAtATimeAndStartedVolumesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &follower{local: status.Local{Self: uuid.New(), Table: status.NewTable(brickport.Range{})}}
		var records []any
		var ids []uuid.UUID
		started := map[uuid.UUID]bool{}
		for i := range 300 {
			b := state.Brick{BrickRef: f.local.Ref(uuid.New()), VolumeName: fmt.Sprint("v", i)}
			v := state.Volume{Name: b.VolumeName, State: state.Created, Subvols: []state.Subvol{{Slots: []state.Slot{{BrickRef: b.BrickRef}}}}}
			if i%3 == 2 {
				v.State, started[b.ID] = state.Started, true
			}
			records, ids = append(records, v, b), append(ids, b.ID)
		}

		// Each pass takes a second, so those that begin together run together.
		var mu sync.Mutex
		began, rounds := time.Now(), map[int][]uuid.UUID{}
		f.work = f.local.NewController("bricks", func(_ context.Context, id uuid.UUID) time.Duration {
			mu.Lock()
			round := int(time.Since(began) / time.Second)
			rounds[round] = append(rounds[round], id)
			mu.Unlock()
			time.Sleep(time.Second)
			return 0
		})
		go f.work.Run(t.Context())
		f.wakeBricks(store.NewSnapshot(records...), ids)
		synctest.Wait()

		requested := uuid.New()
		require.NoError(t, f.work.Await(t.Context(), []uuid.UUID{requested}))
		require.Equal(t, time.Second, time.Since(began), "a request waited for the backlog")
		time.Sleep(time.Hour)

		mu.Lock()
		defer mu.Unlock()
		var done []uuid.UUID
		for round := range len(rounds) {
			passes := slices.DeleteFunc(rounds[round], func(id uuid.UUID) bool { return id == requested })
			require.LessOrEqual(t, len(passes), status.Limits()[controller.Serving])
			for _, id := range passes {
				delete(started, id)
			}
			done = append(done, passes...)
			if len(started) > 0 {
				require.Len(t, done, 100-len(started), "a brick that need not run went first")
			}
		}
		require.ElementsMatch(t, ids, done)
	})
}
