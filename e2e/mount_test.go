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

// listens reports whether a brick's process listens on the brick's port.
func listens(owner *pool.Peer, brick api.BrickStatus) bool {
	return strings.Contains(owner.Run("ss", "-Hltnp", fmt.Sprintf("sport = :%d", brick.Port)), fmt.Sprintf("pid=%d,", brick.PID))
}

func TestAMountOutlivesThePeerThatServedIt(t *testing.T) {
	p, a, b, _ := threePeers(t)
	volume := b.CreateStarted(pool.Replica3("data"))
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	writer := m.StartWriter(1)

	a.PowerOff()
	writer.AwaitProgress()
	files := writer.Stop()
	m.RequireFiles(files)

	a.PowerOn()
	m.AwaitBricks(3)
	p.AwaitHealth("data", api.HealthHealthy)
	requireOnEveryBrick(p, volume, files)
}

func TestOldAndNewMountsFindBricksThatChangedTheirPorts(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(pool.Replica3("data"))
	old := p.Client.Mount(a, "data")
	files := old.Write(1, 5)
	before := b.AwaitBrickOnline("data")

	b.StopDaemon()
	b.StartDaemon()
	p.AwaitLiveness()
	a.Stop("data")
	old.AwaitBricks(0)
	pool.Eventually(t, "the brick of b has let go of its port", func(context.Context) error {
		if listens(b, before) {
			return fmt.Errorf("process %d still listens", before.PID)
		}
		return nil
	})
	// A port that was handed out before now leads to another program.
	squat(t, b, before.Port)
	c.Start("data")

	require.NotEqual(t, before.Port, b.AwaitBrickOnline("data").Port)
	for _, peer := range p.Peers {
		brick := peer.AwaitBrickOnline("data")
		require.True(t, listens(peer, brick), "%+v", brick)
	}
	for i, m := range []*pool.Mount{old, p.Client.Mount(b, "data")} {
		m.AwaitBricks(3)
		files = files.With(m.Write(uint64(2+i), 5))
	}
	p.AwaitHealth("data", api.HealthHealthy)
	requireOnEveryBrick(p, volume, files)
}
