package e2e

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func TestAFailedDeviceGetsNoBrickUntilItIsBack(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 4, DeviceSize: 2 * deviceSize})
	a, b, c, d := p.Peers[0], p.Peers[1], p.Peers[2], p.Peers[3]
	usesB := func(volume api.Volume) (uses bool) {
		for _, brick := range pool.Bricks(volume) {
			uses = uses || brick.PeerID == b.ID
		}
		return uses
	}
	awaitFailed := func(want bool) {
		pool.Eventually(t, fmt.Sprintf("the device of b has failed=%t", want), func(context.Context) error {
			if device := a.DeviceOf(b); device.Failed != want || (device.Error != "") != want || device.State != api.DeviceEnabled {
				return fmt.Errorf("it is %+v", device)
			}
			return nil
		})
	}

	// Its disk is gone, and leaves a bare mount point.
	b.Run("mount", "-t", "tmpfs", "none", pool.DeviceDir)
	for _, name := range []string{"one", "two"} {
		require.False(t, usesB(a.Create(pool.Replica3(name))), name)
	}
	awaitFailed(true)
	require.Regexp(t, `b +\S+ +loop +failed`, a.CLI("device", "list"))
	expanded, err := c.API.ExpandVolume(t.Context(), "one", api.VolumeExpandRequest{Distribute: 2})
	require.NoError(t, err)
	require.False(t, usesB(expanded))
	_, err = a.API.ExpandVolume(t.Context(), "two", api.VolumeExpandRequest{Replica: 4})
	requireRefusal(t, err, "has a failed device")
	old := d.BrickIn(a.Volume("two"))
	result, _ := a.TryCLI(t.Context(), "-y", "volume", "replace-brick", "two", "d:"+old.Path, "--limit-peers", "b")
	require.Contains(t, result.Stderr, "has a failed device")

	// With no other place, a brick waits for it as for an offline peer, if that is allowed.
	cornered := pool.Replica3("three")
	cornered.ExcludePeers, cornered.AllowDegraded = append(cornered.ExcludePeers, d.ID.String()), new(bool)
	_, err = a.API.CreateVolume(t.Context(), cornered)
	requireRefusal(t, err, "b has a failed device", "allow-degraded")
	cornered.AllowDegraded = nil
	require.Equal(t, api.HealthDegraded, a.CreateStarted(cornered).Health.Status)

	b.Run("umount", pool.DeviceDir)
	require.True(t, usesB(a.Create(pool.Replica3("four"))))
	p.AwaitHealth("three", api.HealthHealthy)
	awaitFailed(false)

	b.Run("mount", "--bind", "-o", "ro", pool.DeviceDir, pool.DeviceDir)
	awaitFailed(true)
	b.Run("umount", pool.DeviceDir)
	awaitFailed(false)
}
