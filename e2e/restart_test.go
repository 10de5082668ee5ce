package e2e

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func TestIOOutlivesAllTheDaemonsAndTheyAdoptTheirBricks(t *testing.T) {
	p, a, _, _ := threePeers(t)
	volume := a.CreateStarted(pool.Replica3("data"))
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	writer := m.StartWriter(1)
	before := map[*pool.Peer]api.BrickStatus{}
	for _, peer := range p.Peers {
		before[peer] = peer.AwaitBrickOnline("data")
	}

	for _, peer := range p.Peers {
		peer.KillDaemon()
	}
	writer.AwaitProgress()
	pool.StartDaemons(p.Peers...)
	p.AwaitLiveness()
	writer.AwaitProgress()
	files := writer.Stop()

	p.AwaitHealth("data", api.HealthHealthy)
	for _, peer := range p.Peers {
		after := peer.AwaitBrickOnline("data")
		require.Equal(t, before[peer].PID, after.PID, peer.Name())
		require.Equal(t, before[peer].Port, after.Port, peer.Name())
	}
	requireOnEveryBrick(p, volume, files)
}

func TestAnyTwoPeersBringAVolumeBackAfterAPowerCutOfAll(t *testing.T) {
	for i, name := range []string{"without a", "without b", "without c"} {
		t.Run(name, func(t *testing.T) {
			p, a, _, _ := threePeers(t)
			a.CreateStarted(pool.Replica3("data"))
			m := p.Client.Mount(a, "data")
			m.AwaitBricks(3)
			files := m.Write(1, 10)
			m.Unmount()
			p.AwaitHealth("data", api.HealthHealthy)
			for _, peer := range p.Peers {
				peer.PowerOff()
			}

			first, second := p.Peers[(i+1)%3], p.Peers[(i+2)%3]
			first.PowerOn()
			_, err := first.API.CreateVolume(t.Context(), pool.Replica3("early"))
			require.Equal(t, http.StatusServiceUnavailable, client.StatusOf(err), err)
			require.Empty(t, first.Processes("glusterfsd"), "a peer without quorum starts no brick")

			second.PowerOn()
			first.AwaitBrickOnline("data")
			second.AwaitBrickOnline("data")
			m = p.Client.Mount(first, "data")
			m.RequireFiles(files)
			m.Write(2, 3)
			p.AwaitHealth("data", api.HealthDegraded)
		})
	}
}

// killGlusterFS leaves no GlusterFS process on a peer whose daemon is down.
func killGlusterFS(t *testing.T, peer *pool.Peer) {
	t.Helper()
	pool.Eventually(t, "no GlusterFS process is left on "+peer.Name(), func(ctx context.Context) error {
		left := peer.Processes("glusterfs", "glusterfsd")
		for _, process := range left {
			// A self-heal daemon that has yet to get its volfile may exit first.
			_, _ = peer.Try(ctx, "kill", "-KILL", strconv.Itoa(process.PID))
		}
		if len(left) > 0 {
			return fmt.Errorf("these ran: %+v", left)
		}
		return nil
	})
}

func TestADaemonMountsAndStartsItsBricksAndFormatsNothing(t *testing.T) {
	p, a, _, c := threePeers(t)
	volume := a.CreateStarted(pool.Replica3("data"))
	m := p.Client.Mount(a, "data")
	files := m.Write(1, 10)
	m.Unmount()
	// Healing would refill a formatted brick, but not a file beside it.
	mountPoint := func(peer *pool.Peer) string { return path.Dir(peer.BrickIn(volume).Path) }
	for _, peer := range p.Peers {
		peer.WriteFile(mountPoint(peer)+"/witness", peer.Name())
	}

	for _, victims := range [][]*pool.Peer{{c}, p.Peers} {
		p.AwaitHealth("data", api.HealthHealthy)
		for _, peer := range victims {
			peer.KillDaemon()
			killGlusterFS(t, peer)
			peer.Run("umount", mountPoint(peer))
		}
		pool.StartDaemons(victims...)
		for _, peer := range victims {
			peer.AwaitBrickOnline("data")
			require.Equal(t, peer.Name(), peer.Run("cat", mountPoint(peer)+"/witness"))
		}
	}
	p.AwaitHealth("data", api.HealthHealthy)
	requireOnEveryBrick(p, volume, files)
}
