package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// largeBrick is a size at which every release makes an XFS brick.
const largeBrick = 320 * pool.MiB

// awaitFormat waits until a peer reports the pool's format, and what holds it.
func awaitFormat(via *pool.Peer, format int, held string) api.ClusterStatus {
	return via.AwaitStatusThat("the format is held by: "+held, func(s api.ClusterStatus) bool {
		return !s.Stale && s.Format == format && s.FormatHeld == held
	})
}

// requireGated requires that small bricks, which need format 2, are refused with the advice.
func requireGated(t *testing.T, via *pool.Peer, advice string) {
	t.Helper()
	awaitFormat(via, 1, advice)
	_, err := via.API.CreateVolume(t.Context(), pool.Replica3("gated"))
	requireRefusal(t, err, "needs format 2", advice)
	require.Equal(t, http.StatusConflict, client.StatusOf(err))
	_, err = via.API.Volume(t.Context(), "gated")
	require.Equal(t, http.StatusNotFound, client.StatusOf(err))
}

// requireKeepsEveryRecord restarts a voter's daemon, which then decodes all
// records and encodes them again for its journal, just as it does to change one.
// They must come out as they are in the store.
func requireKeepsEveryRecord(t *testing.T, p *pool.Pool, voter *pool.Peer) {
	t.Helper()
	path := voter.Outside(host.StateDir + "/last-known.jsonl")
	voter.StopDaemon()
	require.NoError(t, os.Remove(path))
	voter.StartDaemon()
	p.AwaitVoters(3)
	file, err := os.Open(path)
	require.NoError(t, err)
	defer func() { require.NoError(t, file.Close()) }()
	var journal struct {
		Epoch    struct{ Pool string }
		Revision int64
		Items    []struct {
			Key    string
			Record json.RawMessage
		}
	}
	require.NoError(t, json.NewDecoder(file).Decode(&journal))
	kept := map[string]string{}
	for _, item := range journal.Items {
		kept[item.Key] = string(item.Record)
	}

	root := "/bricklayer/" + journal.Epoch.Pool + "/"
	etcd := etcdOf(t, p, voter, voterCertificate(t, voter))
	stored, err := etcd.Get(t.Context(), root, clientv3.WithPrefix(), clientv3.WithRev(journal.Revision))
	require.NoError(t, err)
	require.Len(t, stored.Kvs, len(kept))
	for _, kv := range stored.Kvs {
		// Only its own daemon writes a lease.
		if key := strings.TrimPrefix(string(kv.Key), root); !strings.HasPrefix(key, "leases/") {
			require.JSONEq(t, string(kv.Value), kept[key], key)
		}
	}
}

func TestAMixedPoolStoresNothingThatTheLastReleaseErasesAndCanGoBack(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 3, DeviceSize: pool.GiB, Client: true, LastRelease: true})
	a, b, c, d := p.Peers[0], p.Peers[1], p.Peers[2], p.NewPeer()
	a.Upgrade()
	p.AwaitVoters(3)
	requireGated(t, a, "upgrade glusterd2 on b, c")
	b.Upgrade()
	p.AwaitVoters(3)

	// A new daemon leaves the format of its lone pool behind.
	d.InstallCurrent()
	d.StartDaemon()
	awaitFormat(d, 2, "")
	c.Add(d)
	d.AddDevice(pool.DeviceDir, pool.GiB)
	a.CreateStarted(placedOn(api.VolumeCreateRequest{Name: "data", Size: largeBrick, Replica: 3}, a, c, d))
	setOptions(t, d, "data", map[string]string{"auth.allow": p.Client.Host.Address().String() + "/32"})
	files := writeThrough(p, d, "data", 1)
	joinToken(a)
	followPlaybook(t, d, "Backups")
	requireKeepsEveryRecord(t, p, c)

	// What a daemon publishes outlasts an old one's rewrite of its peer's record.
	for _, peer := range p.Peers {
		_, err := c.API.EditPeer(t.Context(), peer.ID, api.PeerEditRequest{Metadata: map[string]string{"edited": "yes"}})
		require.NoError(t, err)
	}
	requireGated(t, d, "upgrade glusterd2 on c")
	formats := map[string]int{}
	for _, peer := range awaitFormat(a, 1, "upgrade glusterd2 on c").Peers {
		formats[peer.Name] = peer.MaxFormat
	}
	require.Equal(t, map[string]int{"a": 2, "b": 2, "c": 1, "d": 2}, formats)
	require.Regexp(t, `Format: +1 .*upgrade glusterd2 on c`, a.CLI("cluster", "status"))

	// d was new when last seen, and is downgraded while the last old peer is upgraded.
	d.StopDaemon()
	d.InstallLastRelease()
	c.Upgrade()
	p.AwaitVoters(3)
	requireGated(t, a, "start an upgraded glusterd2 on each offline peer, or remove it: d")
	requireRecoverFails(t, d, []string{"--from-backup", backupFile}, "needs no recovery")
	d.StartDaemon()
	requireGated(t, a, "upgrade glusterd2 on d")

	for _, peer := range p.Peers {
		peer.InstallLastRelease()
	}
	beginRollout(t, a)
	a.AwaitRollout(api.RolloutDone, "4 restarted")
	a.Stop("data")
	d.Start("data")
	p.AwaitHealth("data", api.HealthHealthy)
	readBack(p, d, "data", files)
	awaitProblems(t, p, a)
}

func TestAPoolWhoseFormatHasRisenRefusesTheLastRelease(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 1, DeviceSize: deviceSize, LastRelease: true})
	a := p.Peers[0]
	p.Upgrade()
	a.Create(api.VolumeCreateRequest{Name: "small", Size: pool.VolumeSize})

	b := p.NewPeer()
	b.InstallLastRelease()
	b.StartDaemon()
	const advice = "the pool has format 2, and b keeps only format 1; upgrade glusterd2 on b first"
	_, err := a.API.AddPeer(t.Context(), api.PeerAddRequest{Addresses: []string{b.Address(pool.PeerPort)}})
	requireRefusal(t, err, advice)
	token := joinToken(a)
	_, err = b.Try(t.Context(), "glusterd2", "--join", token)
	require.ErrorContains(t, err, advice)
	b.Upgrade()
	b.Run("glusterd2", "--join", token)
	awaitOutput(t, b.Node, `"format": 2`, `grep format "$1"/identity.json`, host.StateDir)

	// A downgrade costs no peer its running daemon, and touches no state.
	const refusal = "is in format 2, and this version reads up to 1; run the newer glusterd2"
	b.InstallLastRelease()
	beginRollout(t, a)
	a.AwaitRollout(api.RolloutBlocked, "b does not restart", refusal)
	b.InstallCurrent()
	a.AwaitRollout(api.RolloutDone, "2 restarted")
	a.StopDaemon()
	a.InstallLastRelease()
	_, err = a.Try(t.Context(), "glusterd2")
	require.ErrorContains(t, err, refusal)
	requireRecoverFails(t, a, []string{"--yes"}, refusal)
	a.InstallCurrent()
	a.StartDaemon()
	p.AwaitLiveness()
}
