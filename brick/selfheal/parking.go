package selfheal

import (
	"context"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/anoninode"
	"github.com/bricklayer-storage/bricklayer/internal/retry"
	"github.com/bricklayer-storage/bricklayer/state"
)

const parkingUnwatched = "cannot release the files that heals park, so a removed hard link may come back"

// parkings releases the files that heals park on this peer's replicas. See anoninode.Dir.
type parkings struct {
	local status.Local
	// bricks has the replicas that are to be added to watch.
	bricks *status.Controller
	watch  *anoninode.Watch
}

func newParkings(local status.Local) *parkings {
	p := &parkings{local: local}
	p.bricks = local.NewController("heal-parkings", p.add)
	return p
}

// run works until ctx ends.
func (p *parkings) run(ctx context.Context) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	failed := func(err error) {
		if ctx.Err() == nil {
			p.local.Log.WithError(err).Warn(parkingUnwatched)
		}
	}
	pause := controller.DefaultBackoff().Max
	err := retry.Backoff{First: pause, Max: pause}.Until(ctx, func() (bool, error) {
		var err error
		p.watch, err = anoninode.NewWatch(ctx, &tasks, failed)
		if err != nil {
			failed(err)
		}
		return err == nil, nil
	})
	if err == nil {
		p.bricks.Run(ctx)
	}
}

// add has a running replica watched.
func (p *parkings) add(_ context.Context, id uuid.UUID) time.Duration {
	snap := p.local.Store.Snapshot()
	b, _ := snap.Brick(p.local.Ref(id))
	if _, subvol, _ := status.PlaceOf(snap, b); subvol.Kind != state.Replicate || !p.local.Table.Get(id).Online() {
		return 0
	}
	if err := p.watch.Add(anoninode.DirOf(b.Path, b.VolumeID)); err != nil {
		p.local.Log.WithField("brick", id).WithError(err).Warn(parkingUnwatched)
		return controller.DefaultBackoff().Max
	}
	return 0
}
