package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/host/drivers"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// awaitGlusterFS waits until via shows a release for peer, and returns that peer's caution.
func awaitGlusterFS(t *testing.T, via, peer *pool.Peer, release string) (caution string) {
	t.Helper()
	pool.Eventually(t, fmt.Sprintf("%s has GlusterFS %s", peer.Name(), release), func(ctx context.Context) error {
		status, err := via.API.ClusterStatus(ctx)
		if err != nil {
			return err
		}
		for _, shown := range status.Peers {
			if caution = shown.GlusterFSCaution; shown.PeerID == peer.ID && strings.HasPrefix(shown.GlusterFS, release) {
				return nil
			}
		}
		return fmt.Errorf("the peers are %+v", status.Peers)
	})
	return caution
}

func TestAnUnknownReleaseOfGlusterFSIsNamedAtStartAndInStatus(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 2})
	a, b := p.Peers[0], p.Peers[1]
	require.Contains(t, a.CLI("status"), "nothing needs attention")

	b.Run("sh", "-c", `mkdir -p /run/glusterfs/12.0 && ln -s "$(glusterfsd --print-xlatordir)" /run/glusterfs/12.0/xlator`)
	b.WriteFile(host.BinDir+"/glusterfsd", "#!/bin/sh\necho /run/glusterfs/12.0/xlator\n")
	b.Run("chmod", "+x", host.BinDir+"/glusterfsd")
	b.StopDaemon()
	b.StartDaemon()
	p.AwaitLiveness()

	const caution = "GlusterFS 12.0 is not a release that Bricklayer knows"
	require.Contains(t, awaitGlusterFS(t, a, b, "12.0"), caution)
	require.Contains(t, b.Run("grep", "-rh", "GlusterFS", host.LogDir), caution)
	status, _ := a.TryCLI(t.Context(), "status") // It exits with the verdict.
	require.Contains(t, status.Stdout, "on b: "+caution)
	require.Regexp(t, `(?m)^b .* 12\.0$`, a.CLI("cluster", "status"))
}

func TestPeersGoFromGlusterFS10To11OneAtATimeUnderAMount(t *testing.T) {
	drivers.NeedNamespaces(t)
	p := newPool(t, pool.Spec{Peers: 3, DeviceSize: deviceSize, Client: true, Debian: pool.Debian12})
	a := p.Peers[0]
	volume := a.CreateStarted(pool.Replica3("data"))
	a.CLI("volume", "set", "data", "--advanced", "performance.io-thread-count", "8")
	old := p.Client.Mount(a, "data")
	writer := old.StartSlowWriter(1)

	for i, peer := range p.Peers {
		awaitGlusterFS(t, a, peer, "10.")
		writer.AwaitProgress()
		// A host that reboots closes its connections, so nobody waits for it.
		brick := peer.AwaitBrickOnline("data")
		peer.StopDaemon()
		peer.Kill(brick.PID)
		peer.PowerOff()
		peer.Host.SetSystem(rig.DebianRoot(t, pool.Debian13))
		writer.AwaitProgress()
		peer.PowerOn()
		require.Empty(t, awaitGlusterFS(t, a, peer, "11."))
		old.AwaitBricks(3)
		p.AwaitHealth("data", api.HealthHealthy)
		// Options that either release has checked reach the bricks of both.
		for _, via := range p.Peers {
			via.CLI("volume", "set", "data", "--advanced", "performance.io-thread-count", fmt.Sprint(10+i))
		}
	}
	writer.AwaitProgress()
	files := writer.Stop()

	fresh := a.Mount(a, "data")
	fresh.RequireFiles(files)
	files = files.With(fresh.Write(2, 5))
	old.RequireFiles(files)
	p.AwaitHealth("data", api.HealthHealthy)
	requireOnEveryBrick(p, volume, files)
	for _, peer := range p.Peers {
		require.Zero(t, peer.AwaitBrickOnline("data").Restarts, peer.Name())
	}
}
