package brick

import (
	"context"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/heal"
	"github.com/bricklayer-storage/bricklayer/state"
)

const parkingUnwatched = "cannot release the files that heals park, so a removed hard link may come back"

// watchParkings releases the files that heals park on this peer's replicas, until
// ctx ends. See heal.Parking.
func (h *healer) watchParkings(ctx context.Context) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	failed := func(err error) {
		if ctx.Err() == nil {
			h.local.Log.WithError(err).Warn(parkingUnwatched)
		}
	}
	for {
		var err error
		if h.parkingWatch, err = heal.WatchParkings(ctx, &tasks, failed); err == nil {
			h.parkings.Run(ctx)
			return
		}
		failed(err)
		select {
		case <-time.After(controller.DefaultBackoff().Max):
		case <-ctx.Done():
			return
		}
	}
}

// watchParking has a running replica watched.
func (h *healer) watchParking(_ context.Context, id uuid.UUID) time.Duration {
	snap := h.local.Store.Snapshot()
	b, _ := snap.Brick(h.local.Ref(id))
	if _, subvol, _ := status.PlaceOf(snap, b); subvol.Kind != state.Replicate || !h.local.Table.Get(id).Online() {
		return 0
	}
	if err := h.parkingWatch.Add(heal.ParkingOf(b.Path, b.VolumeID)); err != nil {
		h.local.Log.WithField("brick", id).WithError(err).Warn(parkingUnwatched)
		return controller.DefaultBackoff().Max
	}
	return 0
}
