package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func peerNames(t *testing.T, via *pool.Peer, filter client.Filter) []string {
	t.Helper()
	peers, err := via.API.Peers(t.Context(), filter)
	require.NoError(t, err)
	var names []string
	for _, peer := range peers {
		names = append(names, peer.Name)
	}
	return names
}

func TestAPoolGrowsToThreeVotersAndAPeerCanLeaveAndJoinAgain(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 2})
	a, b := p.Peers[0], p.Peers[1]
	p.AwaitVoters(1)
	c := p.NewPeer()
	c.StartDaemon()
	b.Add(c)
	p.AwaitVoters(3)
	d := p.NewPeer()
	d.StartDaemon()
	a.CLI("peer", "add", "d")
	p.AwaitVoters(3)
	for _, via := range p.Peers {
		require.ElementsMatch(t, []string{"a", "b", "c", "d"}, peerNames(t, via, client.Filter{}), via.Name())
	}
	d.AwaitStatusThat("the store can lose a voter", func(s api.ClusterStatus) bool { return s.FaultTolerance == 1 })

	_, err := c.API.EditPeer(t.Context(), d.ID, api.PeerEditRequest{Zone: "east", Metadata: map[string]string{"rack": "7"}})
	require.NoError(t, err)
	edited, err := b.API.Peer(t.Context(), d.ID)
	require.NoError(t, err)
	require.Equal(t, map[string]string{api.MetadataZone: "east", "rack": "7"}, edited.Metadata)
	require.Equal(t, []string{"d"}, peerNames(t, a, client.Filter{Key: "rack", Value: "7"}))

	// One is a client of the store and the other a voter.
	for _, leaver := range []*pool.Peer{d, c} {
		id := leaver.ID
		require.NoError(t, a.API.RemovePeer(t.Context(), id))
		_, err = b.API.Peer(t.Context(), id)
		require.Equal(t, http.StatusNotFound, client.StatusOf(err), err)
		require.Equal(t, []string{leaver.Name()}, peerNames(t, leaver, client.Filter{}), "it is lone by the time of the answer")
		leaver.AwaitLone()
		b.Add(leaver)
		p.AwaitVoters(3)
		require.Len(t, peerNames(t, leaver, client.Filter{}), 4)
	}

	a.AddDevice(pool.DeviceDir, deviceSize)
	d.Create(api.VolumeCreateRequest{Name: "data", Size: pool.VolumeSize})
	err = b.API.RemovePeer(t.Context(), a.ID)
	require.Equal(t, http.StatusForbidden, client.StatusOf(err), "a peer that holds a brick: %v", err)
}

func TestAHostJoinsOnlyWithTheSecretAndWithNothingOfItsOwn(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 1})
	a, stranger, owner := p.Peers[0], p.NewPeer(), p.NewPeer()
	stranger.WriteFile(pool.SecretPath, "the secret of another pool")
	pool.StartDaemons(stranger, owner)
	owner.AddDevice(pool.DeviceDir, deviceSize)

	for joiner, cause := range map[*pool.Peer]string{stranger: "secret", owner: "device"} {
		_, err := a.API.AddPeer(t.Context(), api.PeerAddRequest{Addresses: []string{joiner.Name()}})
		requireRefusal(t, err, cause)
		require.Equal(t, []string{"a"}, peerNames(t, a, client.Filter{}))
		require.Equal(t, []string{joiner.Name()}, peerNames(t, joiner, client.Filter{}))
	}
	require.Len(t, devices(t, owner), 1)

	require.NoError(t, owner.API.RemoveDevice(t.Context(), owner.ID, pool.DeviceDir))
	a.Add(owner)
	require.ElementsMatch(t, []string{"a", owner.Name()}, peerNames(t, owner, client.Filter{}))
}
