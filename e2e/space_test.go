package e2e

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func TestEveryClaimMadeForAnAbsentPeerCanBeBuiltAndIsFreeAgainAfterADelete(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 3, DeviceSize: 253 * pool.MiB})
	a, c := p.Peers[0], p.Peers[2]
	c.PowerOff()
	p.AwaitLiveness()
	var made []api.VolumeCreateRequest
	for size := uint64(70*pool.MiB + 4097); size > 20*pool.MiB; {
		req := api.VolumeCreateRequest{Name: fmt.Sprint("odd", len(made)), Size: size, Replica: 3}
		if _, err := a.API.CreateVolume(t.Context(), req); err != nil {
			requireRefusal(t, err, "not enough space")
			size -= 7*pool.MiB + 13
			continue
		}
		made = append(made, req)
	}
	expand(t, a, "odd1", api.VolumeExpandRequest{Size: a.DeviceOf(c).FreeSize})
	require.Zero(t, a.DeviceOf(c).FreeSize)

	c.PowerOn()
	for _, req := range made {
		awaitNoReason(t, a, req.Name, api.ReasonGrowthPending)
		p.AwaitHealth(req.Name, api.HealthHealthy)
	}
	p.Audit()
	a.Delete(made[0].Name)
	require.Equal(t, api.HealthHealthy, a.Create(made[0]).Health.Status)
}

func TestAFullVolumeSaysSoAndABrickNeverServesItsBareMountPoint(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 1, DeviceSize: deviceSize, Client: true})
	a := p.Peers[0]
	volume := a.CreateStarted(api.VolumeCreateRequest{Name: "data", Size: 32 * pool.MiB})
	m := p.Client.Mount(a, "data")
	files := m.Write(1, 3)
	fill := []string{"dd", "if=/dev/zero", "of=" + m.Dir + "/fill", "bs=1M", "count=40", "conv=fsync"}
	result, err := p.Client.Try(t.Context(), fill...)
	require.Error(t, err)
	require.Contains(t, result.Stderr, "No space left on device")

	expand(t, a, "data", api.VolumeExpandRequest{Size: 64 * pool.MiB})
	awaitNoReason(t, a, "data", api.ReasonGrowthPending)
	first, brick := a.AwaitBrickOnline("data"), a.BrickIn(volume)
	// A pass would mount the brick again.
	a.Freeze()
	a.Run("umount", "--lazy", path.Dir(brick.Path))
	a.Run("mkdir", brick.Path)
	a.Thaw()
	a.Kill(first.PID)
	a.AwaitBrick("data", "runs again", func(b api.BrickStatus) bool { return b.Online && b.PID != first.PID && b.Error == "" })
	a.RequireFiles(brick.Path, files)
	m.AwaitBricks(1)
	p.Client.Run(fill...)
	m.RequireFiles(files)
}

func TestABusyBrickKeepsItsRemovalAndItsDeviceUntilItIsReallyGone(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 1, DeviceSize: deviceSize})
	a := p.Peers[0]
	brick := a.BrickIn(a.Create(api.VolumeCreateRequest{Name: "data", Size: pool.VolumeSize}))
	holder := a.Background("sh", "-c", `cd "$1" && touch held && exec sleep 3600`, "sh", path.Dir(brick.Path))
	awaitOutput(t, a.Node, "held", `ls "$1"`, path.Dir(brick.Path))

	a.Delete("data")
	pool.Eventually(t, "the device says why it has yet to release the brick", func(context.Context) error {
		if d := a.DeviceOf(a); d.UsedSize != 0 || d.PendingReleaseSize != brick.Claim || !strings.Contains(d.Error, "busy") {
			return fmt.Errorf("it is %+v", d)
		}
		return nil
	})
	requireRefusal(t, a.API.RemoveDevice(t.Context(), a.ID, pool.DeviceDir))
	require.Len(t, a.Images(), 1)

	a.Kill(holder.PID())
	pool.Eventually(t, "the device can be removed", func(ctx context.Context) error { return a.API.RemoveDevice(ctx, a.ID, pool.DeviceDir) })
	require.Empty(t, a.Images())
}

func TestBrickPortsAreReusedAndTheirExhaustionNamesTheRange(t *testing.T) {
	// These are below the ports that the kernel gives to outgoing connections.
	const ports = "20000-20001"
	p := newPool(t, pool.Spec{Peers: 1, DeviceSize: deviceSize, Client: true, Flags: []string{"--brick-ports", ports}})
	a := p.Peers[0]
	p.SetMultiplex(false)
	a.CreateStarted(api.VolumeCreateRequest{Name: "data", Size: pool.VolumeSize, Distribute: 2})
	m := p.Client.Mount(a, "data")
	files := m.Write(1, 5)
	for range 20 {
		a.Stop("data")
		require.Equal(t, api.HealthHealthy, a.Start("data").Health.Status)
	}
	m.Unmount()

	_, err := a.API.ExpandVolume(t.Context(), "data", api.VolumeExpandRequest{Distribute: 3})
	require.Equal(t, http.StatusServiceUnavailable, client.StatusOf(err))
	require.ErrorContains(t, err, ports)
	require.Len(t, a.Volume("data").Subvols, 2)
	require.EqualValues(t, pool.VolumeSize, a.DeviceOf(a).UsedSize)
	p.Client.Mount(a, "data").RequireFiles(files)
}
