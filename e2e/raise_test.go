package e2e

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func TestAnAddedReplicaGetsAFileThatAnOutdatedClientTookOutOfTheBacklogs(t *testing.T) {
	p := sparePool(t, 4, "0")
	a, b, c, d := p.Peers[0], p.Peers[1], p.Peers[2], p.Peers[3]
	before := a.CreateStarted(placedOn(api.VolumeCreateRequest{Name: "data", Size: pool.VolumeSize, Replica: 2}, a, b))
	outdated := p.Client.Mount(d, "data")
	outdated.AwaitBricks(2)
	d.Freeze()
	p.AwaitLiveness()
	_, err := a.API.ExpandVolume(t.Context(), "data", api.VolumeExpandRequest{Replica: 3})
	require.NoError(t, err)
	awaitHeld(t, a, "data", api.ReasonClientsOutdated, "on client")

	informed := p.Client.Mount(a, "data")
	informed.AwaitBricks(2)
	p.Client.WriteFile(informed.Dir+"/ledger", "before")
	informed.Unmount()
	entry := "/.glusterfs/indices/xattrop/" + idOn(a, before, "ledger").String()
	a.Run("test", "-e", a.BrickIn(before).Path+entry)

	// To this client the write misses no slot, so the file needs no heal.
	p.Client.Run("sh", "-c", `printf BEHIND | dd of="$1"/ledger conv=notrunc,fsync status=none`, "sh", outdated.Dir)
	for _, peer := range []*pool.Peer{a, b} {
		pool.Eventually(t, "the file leaves the backlog of "+peer.Name(), func(ctx context.Context) error {
			_, err := peer.Try(ctx, "test", "!", "-e", peer.BrickIn(before).Path+entry)
			return err
		})
	}
	outdated.Unmount()
	d.Thaw()

	added := c.BrickIn(p.AwaitHealth("data", api.HealthHealthy))
	require.Equal(t, "BEHIND", c.Run("cat", added.Path+"/ledger"))
}
