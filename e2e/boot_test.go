package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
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
