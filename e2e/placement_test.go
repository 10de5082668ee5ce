package e2e

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func TestNoBrickIsDeferredWhileEnoughPeersAreOnline(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 4, DeviceSize: deviceSize})
	off := p.Peers[2]
	off.PowerOff()
	p.AwaitLiveness()

	// From the second volume on, the absent peer has the most room.
	for i, via := range p.Live() {
		volume := via.CreateStarted(pool.Replica3(fmt.Sprint("v", i)))
		for _, peer := range p.Live() {
			require.True(t, peer.BrickIn(volume).Provisioned)
		}
		p.AwaitHealth(volume.Name, api.HealthHealthy)
	}
	require.Zero(t, p.Peers[0].DeviceOf(off).UsedSize)
}

func TestACreateWithTooFewOnlineBricksIsRefusedAndLeavesNothing(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 4})
	peers := byVote(p)
	a, b, c, d := peers[0], peers[1], peers[2], peers[3]
	// With no device on b, the store keeps its quorum where the bricks cannot.
	for _, peer := range []*pool.Peer{a, c, d} {
		peer.AddDevice(pool.DeviceDir, deviceSize)
	}
	c.PowerOff()
	d.PowerOff()
	p.AwaitLiveness()

	for _, request := range []api.VolumeCreateRequest{
		pool.Replica3("three"),
		{Name: "two", Size: pool.VolumeSize, Replica: 2},
	} {
		_, err := b.API.CreateVolume(t.Context(), request)
		requireRefusal(t, err, "offline")
		for _, passedOver := range []*pool.Peer{b, c, d} {
			require.Regexp(t, `\b`+passedOver.Name()+`\b`, err.Error())
		}
	}
	requireEmpty(t, a)
	require.Empty(t, a.Images())
}

func TestRacingCreatesGetExactlyTheRoomThatExists(t *testing.T) {
	const size, room, racers = 32 * pool.MiB, 5, 30
	p := newPool(t, pool.Spec{Peers: 3, DeviceSize: room*size + size/2})

	errs := make([]error, racers)
	var wg sync.WaitGroup
	for i := range racers {
		wg.Go(func() {
			request := api.VolumeCreateRequest{Name: fmt.Sprint("v", i), Size: size, Replica: 3}
			_, errs[i] = p.Peers[i%3].API.CreateVolume(t.Context(), request)
		})
	}
	wg.Wait()

	var winners, listed []string
	for i, err := range errs {
		if err == nil {
			winners = append(winners, fmt.Sprint("v", i))
			continue
		}
		requireRefusal(t, err)
		require.Regexp(t, "free|space|room", err.Error())
	}
	require.Len(t, winners, room, errors.Join(errs...))
	volumes, err := p.Peers[0].API.Volumes(t.Context(), client.Filter{})
	require.NoError(t, err)
	for _, volume := range volumes {
		listed = append(listed, volume.Name)
	}
	require.ElementsMatch(t, winners, listed)
}

func TestADryRunStoresNothingAndADistributedVolumeSpreadsItsFiles(t *testing.T) {
	p, a, b, c := threePeers(t)
	request := api.VolumeCreateRequest{Name: "wide", Size: 2 * pool.VolumeSize, Distribute: 2, ExcludePeers: []string{a.ID.String()}}
	plan, err := a.API.DryRunVolume(t.Context(), request)
	require.NoError(t, err)
	require.Len(t, pool.Bricks(plan.Volume), 2)
	requireEmpty(t, b)

	volume := a.CreateStarted(request)
	files := p.Client.Mount(a, "wide").Write(1, 40)
	p.Client.Mount(b, "wide").RequireFiles(files)
	for _, peer := range []*pool.Peer{b, c} {
		require.Equal(t, peer.BrickIn(plan.Volume).Claim, peer.BrickIn(volume).Claim)
		require.NotEmpty(t, peer.Run("ls", peer.BrickIn(volume).Path+"/seed-1"))
	}
}
