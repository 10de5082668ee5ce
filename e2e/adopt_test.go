package e2e

import (
	"context"
	"fmt"
	"path"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func TestAVolumeMadeAfterARestoredBackupIsAdoptedFromItsBricks(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 3, Client: true})
	a, b, c, ctx := p.Peers[0], p.Peers[1], p.Peers[2], t.Context()
	a.AddDevice(pool.DeviceDir, deviceSize)
	b.AddDevice(pool.DeviceDir, deviceSize)
	followPlaybook(t, a, "Backups")

	c.AddDevice(pool.DeviceDir, deviceSize)
	made := a.CreateStarted(pool.Replica3("newer"))
	unwanted := a.Create(api.VolumeCreateRequest{Name: "unwanted", Size: pool.VolumeSize})
	files := writeThrough(p, a, "newer", 1)
	// c misses some writes, and a change of the record.
	c.StopDaemon()
	c.Kill(c.Processes("glusterfsd")[0].PID)
	mount := p.Client.Mount(a, "newer")
	files = files.With(mount.Write(2, 5))
	mount.Unmount()
	a.CLI("volume", "set", "newer", "performance.write-behind", "off", "--advanced")
	options := a.Volume("newer").Options
	description := a.Run("cat", path.Dir(a.BrickIn(made).Path)+"/bricklayer-brick.json")
	require.Contains(t, description, "write-behind")
	require.Contains(t, description, `"password":""`)

	a.StopDaemon()
	b.PowerOff()
	c.PowerOff()
	a.Run("glusterd2", "recover", "--from-backup", backupFile, "--yes")
	a.StartDaemon()
	adopt := func(force bool) error {
		_, err := a.API.Adopt(ctx, api.AdoptRequest{Volume: "newer", Force: force})
		return err
	}
	pool.Eventually(t, "a has quorum", func(ctx context.Context) error {
		_, err := a.API.Unexplained(ctx)
		return err
	})
	requireRefusal(t, adopt(true), "1 of the 3 bricks", "b is offline")
	pool.PowerOn(b, c)
	p.AwaitVoters(3)
	p.AwaitLiveness()
	requireRefusal(t, adopt(false), "only 2 of the 3 bricks")

	device := api.DeviceAddRequest{Device: pool.DeviceDir, Provisioner: api.ProvisionerLoop, Size: deviceSize}
	_, err := a.API.AddDevice(ctx, c.ID, device)
	requireRefusal(t, err, "--reuse")
	a.CLI("device", "add", "c", pool.DeviceDir, "--provisioner", "loop", "--size", "512M", "--reuse")
	spare := pool.Bricks(unwanted)[0]
	for _, peer := range p.Peers {
		want := peer.BrickIn(made).Claim
		if peer.ID == spare.PeerID {
			want += spare.Claim
		}
		pool.Eventually(t, "the newer bricks are counted on "+peer.Name(), func(context.Context) error {
			if device := a.DeviceOf(peer); device.UnexplainedSize != want || device.FreeSize != device.TotalSize-want {
				return fmt.Errorf("its device is %+v", device)
			}
			return nil
		})
	}
	require.Contains(t, c.CLI("cluster", "unexplained", "list"), "glustercli cluster unexplained adopt newer")
	require.NotContains(t, b.Run("cat", "/proc/self/mounts"), pool.RunDir+"/bricks/", "the listing left a brick mounted")

	b.CLI("cluster", "unexplained", "adopt", "newer")
	requireRefusal(t, adopt(false), "already in the pool")
	require.NoError(t, c.API.Discard(ctx, spare.PeerID, spare.ID))
	adopted := c.Start("newer")
	require.Equal(t, made.ID, adopted.ID)
	require.Equal(t, made.Subvols, adopted.Subvols)
	require.Equal(t, options, adopted.Options)
	requireThrough(p, c, "newer", files)
	p.AwaitHealth("newer", api.HealthHealthy)
	requireOnEveryBrick(p, adopted, files)
	awaitProblems(t, p, a)
}
