package e2e

import (
	"context"
	"path"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func TestAPeersOwnMountAtBootWaitsForTheOthers(t *testing.T) {
	p, a, b, c := threePeers(t)
	a.CreateStarted(pool.Replica3("data"))
	a.Create(pool.Replica3("idle"))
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
	hopeless := a.Background("sh", "-c", `mkdir /mnt/w; ! mount -t glusterfs a:/idle /mnt/w && ! mount -t glusterfs a:/unknown /mnt/w`)
	p.Client.Run("mkdir", "/mnt/v")
	_, err := p.Client.Try(t.Context(), "mount", "-t", "glusterfs", "a:/data", "/mnt/v")
	require.Error(t, err, "a peer without quorum sends another host's mount on")

	pool.PowerOn(b, c)
	b.Mount(b, "data").RequireFiles(files)
	result, err := early.Wait(t.Context())
	require.NoError(t, err)
	require.Zero(t, result.ExitCode, result.Stderr)
	result, err = hopeless.Wait(t.Context())
	require.NoError(t, err)
	require.Zero(t, result.ExitCode, "the mount of a stopped or unknown volume fails, and does not wait on")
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
	stop := stopBricks()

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

// A repair or a restore of a disk leaves no more of a mark than a power cut does.
func TestAFileThatABrickLostWhileItWasStoppedIsMadeAgain(t *testing.T) {
	for name, reboot := range map[string]bool{"with a reboot": true, "without one": false} {
		t.Run(name, func(t *testing.T) {
			p, a, b, c := threePeers(t)
			volume := a.CreateStarted(pool.Replica3("data"))
			files := writeThrough(p, a, "data", 1)
			a.Stop("data")
			a.Start("data")
			for _, peer := range []*pool.Peer{a, b} {
				pool.Eventually(t, peer.Name()+" has compared its files with both others", func(ctx context.Context) error {
					_, err := peer.Try(ctx, "sh", "-c", `set -- "$0"/.glusterfs/compared-*; test $# = 2`, peer.BrickIn(volume).Path)
					return err
				})
			}
			const lost = "seed-1/file-0001"
			brick, handle := c.BrickIn(volume), handleOf(idOn(c, volume, lost))

			c.StopDaemon()
			c.Run(stopBricks()...)
			c.Run("mount", "-o", "loop", c.Images()[0], path.Dir(brick.Path))
			inBrick(c, volume, `rm "$1" "$2"`, lost, handle)
			c.Run("umount", path.Dir(brick.Path))
			if reboot {
				c.PowerOff()
				c.PowerOn()
			} else {
				c.StartDaemon()
			}

			pool.Eventually(t, "c has the file again", func(ctx context.Context) error {
				_, err := c.Try(ctx, "test", "-e", path.Join(brick.Path, lost))
				return err
			})
			p.AwaitHealth("data", api.HealthHealthy)
			c.RequireFiles(brick.Path, files)
		})
	}
}

func stopBricks() []string {
	return []string{"glusterd2", "stop-bricks", "--localstatedir", host.StateDir, "--rundir", pool.RunDir}
}
