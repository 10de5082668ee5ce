package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func TestAPeersOwnMountAtBootWaitsForTheOthers(t *testing.T) {
	p, a, b, c := threePeers(t)
	a.CreateStarted(pool.Replica3("data"))
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	files := m.Write(1, 3)
	m.Unmount()
	for _, peer := range p.Peers {
		peer.PowerOff()
	}

	// Each mounts as soon as its daemon answers, which is when systemd would.
	const mount = "mkdir /mnt/v && mount -t glusterfs a:/data /mnt/v"
	a.PowerOn()
	early := a.Background("sh", "-c", mount)
	p.Client.Run("mkdir", "/mnt/v")
	_, err := p.Client.Try(t.Context(), "mount", "-t", "glusterfs", "a:/data", "/mnt/v")
	require.Error(t, err, "a peer without quorum sends another host's mount on")

	pool.PowerOn(b, c)
	b.Mount(b, "data").RequireFiles(files)
	result, err := early.Wait(t.Context())
	require.NoError(t, err)
	require.Zero(t, result.ExitCode, result.Stderr)
	a.RequireFiles("/mnt/v", files)
	a.Run("umount", "/mnt/v")
	p.AwaitHealth("data", api.HealthHealthy)
}

func TestStopBricksLeavesNothingRunningOrMountedAndFailsNoWrite(t *testing.T) {
	p, a, _, c := threePeers(t)
	a.CreateStarted(pool.Replica3("shared"))
	p.SetMultiplex(false)
	a.CreateStarted(pool.Replica3("single"))
	a.Create(pool.Replica3("idle"))
	m := p.Client.Mount(a, "shared")
	m.AwaitBricks(3)
	writer := m.StartWriter(1)
	stop := []string{"glusterd2", "stop-bricks", "--localstatedir", host.StateDir, "--rundir", pool.RunDir}

	_, err := c.Try(t.Context(), stop...)
	require.ErrorContains(t, err, "stop that daemon first")
	c.StopDaemon()
	require.Contains(t, c.Run(stop...), "Bricks stopped: 2. File systems unmounted: 3.")
	require.Empty(t, c.Processes("glusterfsd", "glusterfs"))
	loops, err := c.Host.LoopDevices()
	require.NoError(t, err)
	require.Empty(t, loops)
	m.AwaitBricks(2)
	writer.AwaitProgress()

	c.StartDaemon()
	m.AwaitBricks(3)
	files := writer.Stop()
	requireOnEveryBrick(p, p.AwaitHealth("shared", api.HealthHealthy), files)
}
