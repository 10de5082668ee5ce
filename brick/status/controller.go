package status

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/controller"
)

// Controller is a controller whose keys are the ids of bricks or devices.
type Controller = controller.Controller[uuid.UUID]

// Source wakes the keys of a Controller.
type Source = controller.Source[uuid.UUID]

// Work is one run for a key. It returns the pause after which to run again, or 0.
type Work = func(context.Context, uuid.UUID) time.Duration

// Limits bounds the runs of each Controller.
func Limits() controller.Limits {
	return controller.Limits{controller.Background: 4, controller.Serving: 8, controller.Urgent: 24}
}

// NewController returns a controller that needs no quorum.
func (l Local) NewController(name string, work Work, sources ...Source) *Controller {
	return l.newController(name, work, nil, sources)
}

// NewQuorateController returns a controller that runs only urgent keys without quorum.
func (l Local) NewQuorateController(name string, work Work, sources ...Source) *Controller {
	return l.newController(name, work, l.Store.Quorate, sources)
}

func (l Local) newController(name string, work Work, runs func() bool, sources []Source) *Controller {
	return controller.New(controller.Config[uuid.UUID]{
		Name: name,
		Reconcile: func(ctx context.Context, id uuid.UUID) (controller.Result, error) {
			return controller.Result{After: work(ctx, id)}, nil
		},
		Runs:    runs,
		Sources: sources,
		Limits:  Limits(),
		Metrics: l.Metrics,
	})
}
