package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func TestBricksGivenUpWithAPeerOrADeviceArePutBackWithTheirData(t *testing.T) {
	p := sparePool(t, 3, "0")
	a, c := p.Peers[0], p.Peers[2]
	old := c.BrickIn(a.CreateStarted(api.VolumeCreateRequest{Name: "plain", Size: 3 * pool.VolumeSize, Distribute: 3}))
	a.CreateStarted(pool.Replica3("copies"))
	m := p.Client.Mount(a, "plain")
	m.AwaitBricks(3)
	plain := m.Write(1, 24)
	m.Unmount()
	share, err := c.Checksums(t.Context(), old.Path)
	require.NoError(t, err)
	require.NotEmpty(t, share, "no file depends on the brick")
	copies := writeThrough(p, a, "copies", 1)
	// A bare sync would flush the whole machine, and stall the other scenarios.
	flush := func() { c.Run("sh", "-c", `sync -f "$1"/bricks/*/brick`, "sh", pool.RunDir) }
	flush()

	putBack := func(seed uint64) {
		t.Helper()
		copies = copies.With(fill(p, a, "copies", seed))
		a.CLI("device", "add", "c", pool.DeviceDir, "--provisioner", "loop", "--size", "512M", "--reuse")
		require.Contains(t, a.CLI("cluster", "unexplained", "list"), "glustercli cluster unexplained adopt plain")
		a.CLI("cluster", "unexplained", "adopt", "plain")
		a.CLI("cluster", "unexplained", "adopt", "copies")
		back := c.BrickIn(p.AwaitHealth("plain", api.HealthHealthy))
		require.Equal(t, []any{old.ID, old.Claim}, []any{back.ID, back.Claim})
		readBack(p, c, "plain", plain)
		c.RequireFiles(c.BrickIn(p.AwaitHealth("copies", api.HealthHealthy)).Path, copies)
		awaitProblems(t, p, a)
		p.Audit()
	}

	// The system disk is lost.
	c.PowerOff()
	p.AwaitLiveness()
	a.CLI("-y", "peer", "remove", "--force", "c")
	require.NoError(t, c.Host.PowerOn())
	c.Run("find", host.StateDir, "-mindepth", "1", "!", "-name", "auth", "-delete")
	c.StartDaemon()
	c.AwaitLone()
	a.Add(c)
	require.NotEqual(t, old.PeerID, c.ID)
	putBack(2)

	// The data disk is taken for dead.
	const aside = host.DiskDir + "/aside"
	p.AwaitVoters(3)
	flush()
	c.PowerOff()
	require.NoError(t, c.Host.PowerOn())
	c.Run("mv", pool.DeviceDir, aside)
	c.StartDaemon()
	p.AwaitLiveness()
	a.CLI("-y", "device", "remove", "--force", "c", pool.DeviceDir)
	c.Run("mv", aside, pool.DeviceDir)
	putBack(3)
}
