package e2e

import (
	"fmt"
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func TestADeviceTakesBricksOnlyWhileEnabledAndGoesOnlyWhenEmpty(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 2})
	a, b := p.Peers[0], p.Peers[1]
	ctx := t.Context()
	request := api.DeviceAddRequest{Device: pool.DeviceDir, Provisioner: api.ProvisionerLoop, Size: deviceSize}

	// Every request goes through a, and is about a directory that only b has.
	b.Run("touch", pool.DeviceDir)
	_, err := a.API.AddDevice(ctx, b.ID, request)
	requireRefusal(t, err, pool.DeviceDir)
	b.Run("rm", pool.DeviceDir)
	b.Run("mkdir", pool.DeviceDir)
	added, err := a.API.AddDevice(ctx, b.ID, request)
	require.NoError(t, err)
	require.Equal(t, api.DeviceEnabled, added.State)
	require.EqualValues(t, deviceSize, added.TotalSize)
	require.EqualValues(t, deviceSize, added.FreeSize)
	require.Equal(t, []api.Device{added}, devices(t, b))
	require.Contains(t, a.CLI("device", "list"), pool.DeviceDir)

	volume := api.VolumeCreateRequest{Name: "data", Size: pool.VolumeSize}
	require.NoError(t, a.API.SetDeviceState(ctx, b.ID, pool.DeviceDir, api.DeviceDisabled))
	require.Equal(t, api.DeviceDisabled, b.DeviceOf(b).State)
	_, err = a.API.CreateVolume(ctx, volume)
	requireRefusal(t, err, "disabled")

	require.NoError(t, a.API.SetDeviceState(ctx, b.ID, pool.DeviceDir, api.DeviceEnabled))
	brick := b.BrickIn(a.Create(volume))
	require.Equal(t, deviceSize-brick.Claim, a.DeviceOf(b).FreeSize)
	requireRefusal(t, a.API.RemoveDevice(ctx, b.ID, pool.DeviceDir), "brick")
	require.Equal(t, []string{pool.Image(brick)}, b.Images())

	a.Delete("data")
	require.EqualValues(t, deviceSize, a.DeviceOf(b).FreeSize)
	p.Audit()
	require.NoError(t, a.API.RemoveDevice(ctx, b.ID, pool.DeviceDir))
	_, err = b.API.Device(ctx, b.ID, pool.DeviceDir)
	require.Equal(t, http.StatusNotFound, client.StatusOf(err), err)
}

func TestDevicesWhosePathsWereSwappedAreKnownByTheirLabels(t *testing.T) {
	p, a, _, c := threePeers(t)
	const other = host.DiskDir + "/disk2"
	old := a.CreateStarted(pool.Replica3("old"))
	files := writeThrough(p, a, "old", 1)
	c.AddDevice(other, deviceSize)

	c.PowerOff()
	p.AwaitLiveness()
	pending := c.BrickIn(a.CreateStarted(pool.Replica3("pending")))
	require.Equal(t, other, pending.RootDevice, "the emptier device")
	swap := func() {
		one, two := c.Outside(pool.DeviceDir), c.Outside(other)
		for _, move := range [][2]string{{one, one + "~"}, {two, one}, {one + "~", two}} {
			require.NoError(t, os.Rename(move[0], move[1]))
		}
	}
	swap()
	c.PowerOn()
	p.AwaitHealth("pending", api.HealthHealthy)
	p.AwaitHealth("old", api.HealthHealthy)
	require.ElementsMatch(t, []string{
		fmt.Sprintf("%s/%s.img", other, c.BrickIn(old).ID), fmt.Sprintf("%s/%s.img", pool.DeviceDir, pending.ID),
	}, c.Images(), "each image is on its own device, wherever that is")
	c.RequireFiles(c.BrickIn(old).Path, files)
	awaitProblems(t, p, a)
	swap() // The audit goes by paths.
}
