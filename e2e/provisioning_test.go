package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func TestABrickThatCannotBeMadeKeepsOneClaimAndIsMadeOnceItCanBe(t *testing.T) {
	const retries = 20
	p, a, b, c := threePeers(t)
	fault := c.Break("mkfs.xfs")

	// With no other brick to make a quorum, the create is undone each time.
	onlyOnC := api.VolumeCreateRequest{Name: "single", Size: pool.VolumeSize, LimitPeers: []string{c.ID.String()}}
	for i := range retries {
		_, err := p.Peers[i%3].API.CreateVolume(t.Context(), onlyOnC)
		require.ErrorContains(t, err, pool.FaultMessage)
		requireEmpty(t, a)
	}

	volume := a.Create(pool.Replica3("data"))
	brick := c.BrickIn(volume)
	require.False(t, brick.Provisioned)
	for i := range retries {
		// A repeat may be accepted or refused, but it makes nothing new.
		if again, err := p.Peers[i%3].API.CreateVolume(t.Context(), pool.Replica3("data")); client.StatusOf(err) != 0 {
			requireRefusal(t, err, "exists")
		} else {
			require.NoError(t, err)
			require.Equal(t, volume.ID, again.ID)
		}
	}
	require.Equal(t, brick.Claim, b.DeviceOf(c).UsedSize)
	c.AwaitBrick("data", "shows why it is not made", func(b api.BrickStatus) bool { return strings.Contains(b.Error, pool.FaultMessage) })
	require.NotEqual(t, api.HealthHealthy, b.Volume("data").Health.Status)
	p.AwaitHealth("data", api.HealthDegraded)

	fault.Mend()
	made := c.AwaitBrick("data", "is made", func(b api.BrickStatus) bool { return b.Info.Provisioned && b.Error == "" })
	require.Equal(t, brick.ID, made.Info.ID)
	require.Equal(t, brick.Claim, b.DeviceOf(c).UsedSize)
}
