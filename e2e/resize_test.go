package e2e

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func TestADeviceGrowsWithItsFileSystemAndItsCapCanBeChanged(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 2})
	a, b := p.Peers[0], p.Peers[1]
	ctx := t.Context()
	b.Run("mount", "--mkdir", "-t", "tmpfs", "-o", "size=165M", "disk", pool.DeviceDir)
	require.EqualValues(t, 101*pool.MiB, b.AddDevice(pool.DeviceDir, 0).TotalSize)
	a.Create(api.VolumeCreateRequest{Name: "first", Size: 64 * pool.MiB})
	second := api.VolumeCreateRequest{Name: "second", Size: 64 * pool.MiB}
	_, err := a.API.CreateVolume(ctx, second)
	requireRefusal(t, err, "space")

	b.Run("mount", "-o", "remount,size=265M", pool.DeviceDir)
	pool.Eventually(t, "the total has risen", func(ctx context.Context) error {
		device, err := a.API.Device(ctx, b.ID, pool.DeviceDir)
		if err == nil && device.TotalSize != 200*pool.MiB {
			return fmt.Errorf("the device is %+v", device)
		}
		return err
	})
	require.True(t, b.BrickIn(a.Create(second)).Provisioned)

	_, err = a.API.ResizeDevice(ctx, b.ID, pool.DeviceDir, 127*pool.MiB)
	requireRefusal(t, err, "bricks take 128")
	_, err = a.API.ResizeDevice(ctx, b.ID, pool.DeviceDir, 201*pool.MiB)
	requireRefusal(t, err, "give at most")
	a.CLI("device", "resize", "b", pool.DeviceDir, "128M")
	require.Zero(t, a.DeviceOf(b).FreeSize)
	require.Contains(t, a.CLI("device", "list"), "128.0 MiB (cap)")
	a.CLI("device", "resize", "b", pool.DeviceDir, "max")
	lifted := a.DeviceOf(b)
	require.Equal(t, []uint64{200 * pool.MiB, 0}, []uint64{lifted.TotalSize, lifted.SizeLimit})
}
