package brick

import (
	"context"
	"sync"
	"time"

	"github.com/google/uuid"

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
			h.cfg.Log.WithError(err).Warn(parkingUnwatched)
		}
	}
	for {
		var err error
		if h.parkingWatch, err = heal.WatchParkings(ctx, &tasks, failed); err == nil {
			h.parkings.run(ctx)
			return
		}
		failed(err)
		select {
		case <-time.After(maxBackoff):
		case <-ctx.Done():
			return
		}
	}
}

// watchParking has a running replica watched.
func (h *healer) watchParking(_ context.Context, id uuid.UUID) time.Duration {
	snap := h.cfg.Store.Snapshot()
	b, _ := snap.Brick(state.BrickRef{ID: id, PeerID: h.cfg.Self})
	if _, subvol, _ := placeOf(snap, b); subvol.Kind != state.Replicate || !h.table.get(id).online() {
		return 0
	}
	if err := h.parkingWatch.Add(heal.ParkingOf(b.Path, b.VolumeID)); err != nil {
		h.cfg.Log.WithField("brick", id).WithError(err).Warn(parkingUnwatched)
		return maxBackoff
	}
	return 0
}
