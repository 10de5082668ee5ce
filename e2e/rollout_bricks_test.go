package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func TestARolloutWithBricksRestartsEveryGlusterFSProcessUnderIO(t *testing.T) {
	p, a, b, _ := threePeers(t)
	p.SetMultiplex(false)
	single := pool.Replica3("single")
	single.Replica, single.LimitPeers = 0, []string{b.ID.String()}
	a.CreateStarted(single)
	p.SetMultiplex(true)
	volume := a.CreateStarted(pool.Replica3("data"))
	a.CreateStarted(pool.Replica3("more"))
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	writer := m.StartWriter(1)

	// Each peer has a self-heal daemon and a shared process. One brick of b has a
	// process of its own until it is restarted.
	processes := func(want int) map[string]bool {
		found := map[string]bool{}
		pool.Eventually(t, "every GlusterFS process runs", func(context.Context) error {
			clear(found)
			for _, peer := range p.Peers {
				for _, process := range peer.Processes("glusterfsd", "glusterfs") {
					found[fmt.Sprint(peer.Name(), process.PID)] = true
				}
			}
			if len(found) != want {
				return fmt.Errorf("these run: %v", found)
			}
			return nil
		})
		return found
	}
	before := processes(7)
	spared := b.AwaitBrickOnline("single").PID

	a.CLI("cluster", "rollout", "--bricks")
	pool.Eventually(t, "the volume with one copy blocks the rollout", func(ctx context.Context) error {
		r, err := a.API.Rollout(ctx)
		if err == nil && (r.State != api.RolloutBlocked || !strings.Contains(r.Message, "single") || !strings.Contains(r.Message, "allow-downtime")) {
			return fmt.Errorf("it is %+v", r)
		}
		return err
	})
	require.Equal(t, spared, b.AwaitBrickOnline("single").PID)

	a.CLI("cluster", "rollout", "--bricks", "--allow-downtime", "--wait")
	writer.AwaitProgress()
	files := writer.Stop()
	for process := range processes(6) {
		require.NotContains(t, before, process)
	}
	p.AwaitHealth("data", api.HealthHealthy)
	requireOnEveryBrick(p, volume, files)
}
