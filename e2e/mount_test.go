package e2e

import (
	"context"
	"errors"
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
	b.StopDaemon()
	squat(t, b, before.Port)
	b.StartDaemon()
	p.AwaitLiveness()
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

// A mount of GlusterFS 11.1 tries a port that it was given until it connects.
func TestAMountThatCouldNotReachABricksPortFindsTheBrickOnAnother(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 1, DeviceSize: deviceSize, Client: true})
	a := p.Peers[0]
	p.SetMultiplex(false)
	a.CreateStarted(api.VolumeCreateRequest{Name: "spare", Size: pool.VolumeSize})
	a.CreateStarted(api.VolumeCreateRequest{Name: "data", Size: pool.VolumeSize})
	m := p.Client.Mount(a, "data")
	files := m.Write(1, 3)

	// strand has the mount lose the brick, ask for its port, and be refused there.
	strand := func() (port int) {
		port = a.AwaitBrickOnline("data").Port
		p.Client.Run("nft", fmt.Sprintf("add table inet refuse; add chain inet refuse out { type filter hook output priority 0; }; "+
			"add rule inet refuse out tcp dport %[1]d tcp flags == syn counter; add rule inet refuse out tcp dport %[1]d reject with tcp reset", port))
		pool.Eventually(t, "the mount is refused a new connection", func(ctx context.Context) error {
			_, _ = p.Client.Try(ctx, "stat", "-f", m.Dir) // It only makes the mount notice.
			rules, err := p.Client.Try(ctx, "nft", "list table inet refuse")
			if err == nil && strings.Contains(rules.Stdout, "packets 0 ") {
				return errors.New("it has tried none")
			}
			return err
		})
		return port
	}
	release := func(port int) {
		require.NotEqual(t, port, a.AwaitBrickOnline("data").Port)
		p.Client.Run("nft", "delete table inet refuse")
		m.AwaitBricks(1)
		m.RequireFiles(files)
	}

	// The brick moves into a process that runs already.
	port := strand()
	p.SetMultiplex(true)
	a.CreateStarted(api.VolumeCreateRequest{Name: "shared", Size: pool.VolumeSize})
	a.Stop("data")
	a.Stop("spare")
	a.Start("data")
	release(port)

	// After a power cut the peer needs fewer ports than before.
	port = strand()
	a.PowerOff()
	a.PowerOn()
	release(port)
}
