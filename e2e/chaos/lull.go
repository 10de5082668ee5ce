package chaos

import (
	"context"
	"slices"
	"time"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

const (
	// lookPause lets several looks fall into the calm between two waves.
	lookPause = calm / 10
	// lookPatience keeps a peer that is struck from using up that calm.
	lookPatience = calm / 2
)

// replaceInLulls replaces a brick whenever a volume is fit for it, until running
// ends. That is mostly just before a wave, which then strikes the rebuild. A
// request at a random time finds a brick down, and is refused.
func (w *worker) replaceInLulls(ctx, running context.Context) {
	for pause := time.Duration(0); wake.After(running, pause); {
		pause = lookPause
		// A look only guides the choice, so the history is spared it.
		via := pick(w.random, w.doors)
		look, cancel := context.WithTimeout(running, lookPatience)
		volumes, err := via.api.Volumes(look, client.Filter{})
		cancel()
		if fit := fittest(volumes); err == nil && len(fit) > 0 {
			v := pick(w.random, fit)
			w.known[v.Name] = v
			if w.send(ctx, via, replace, v.Name) == nil {
				pause = calm
			}
		}
	}
}

// fittest returns the volumes that are Healthy or, failing those, Healing. The
// second kind has all its bricks, though the ones that would stay may lack data.
func fittest(volumes []api.Volume) []api.Volume {
	for _, status := range []api.HealthStatus{api.HealthHealthy, api.HealthHealing} {
		if fit := slices.DeleteFunc(slices.Clone(volumes), func(v api.Volume) bool { return v.Health.Status != status }); len(fit) > 0 {
			return fit
		}
	}
	return nil
}
