package e2e

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// cloneOf returns a new host with a copy of a stopped peer's state directory.
func cloneOf(t *testing.T, p *pool.Pool, original *pool.Peer) *pool.Peer {
	t.Helper()
	clone := p.NewPeer()
	out, err := exec.CommandContext(t.Context(), "cp", "-a", "--sparse=always", original.Outside(host.StateDir)+"/.", clone.Outside(host.StateDir)).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return clone
}

func TestADeadVoterIsGivenUpWithItsBricksAndCanJoinAgain(t *testing.T) {
	p, a, b, c := threePeers(t)
	d := p.NewPeer()
	d.StartDaemon()
	a.Add(d)
	volume := a.CreateStarted(pool.Replica3("data"))
	a.CreateStarted(pool.Replica3("other"))
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	files := m.Write(1, 3)
	m.Unmount()
	requireRefusal(t, a.API.ForceRemovePeer(t.Context(), c.ID), "holds 2 bricks")
	images, before := c.Images(), len(memberSteps(p))

	c.PowerOff()
	requireRefusal(t, a.API.RemovePeer(t.Context(), c.ID), "offline", "force")
	require.NoError(t, b.API.ForceRemovePeer(t.Context(), c.ID))
	p.AwaitVoters(3)
	awaitSteps(t, p, before, "remove c", "add learner d", "promote d")
	require.Len(t, devices(t, d), 2)
	requireGivenUp := func() {
		t.Helper()
		shown := p.AwaitHealth("data", api.HealthDegraded)
		require.Contains(t, fmt.Sprint(shown.Health.Reasons), "removed by force")
		require.Zero(t, c.BrickIn(shown).Claim)
	}
	requireGivenUp()
	m = p.Client.Mount(d, "data")
	m.RequireFiles(files)
	m.Write(2, 3)
	m.Unmount()
	a.Stop("other")
	a.Delete("other")

	c.PowerOn()
	c.AwaitLone()
	a.Add(c)
	p.AwaitLiveness()
	c.Stop("data")
	c.Start("data")
	requireGivenUp()
	require.Empty(t, c.Processes("glusterfs", "glusterfsd"))
	require.NotContains(t, c.Console(), "not in its recorded state")
	c.Stop("data")
	c.Delete("data")
	requireEmpty(t, c)
	etcd := etcdOf(t, p, a, voterCertificate(t, a))
	pool.Eventually(t, "no record of a brick is left", func(context.Context) error {
		if left := slices.Concat(storedKeys(t, etcd, "/bricks/"), storedKeys(t, etcd, "/removals/")); len(left) > 0 {
			return fmt.Errorf("there are %q", left)
		}
		return nil
	})

	require.Contains(t, images, pool.Image(c.BrickIn(volume)))
	require.ElementsMatch(t, images, c.Images(), "storage that was given up is the operator's to delete")
	c.Run(append([]string{"rm"}, images...)...)
	require.Zero(t, c.AddDevice(pool.DeviceDir, deviceSize).UsedSize)
	c.CreateStarted(pool.Replica3("anew"))
}

func TestARemovedPeersOldStateAndCertificateAreWorthless(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 4})
	voters, _ := p.Seated()
	a, leaver := voters[0], voters[2]
	old := voterCertificate(t, leaver)
	leaver.StopDaemon()
	ghost := cloneOf(t, p, leaver)
	leaver.StartDaemon()
	p.AwaitVoters(3)
	// etcd greets whoever the gateway lets through on its client port.
	greeted := func() bool {
		plain, err := p.Dial(t.Context(), a.Node, pool.EtcdClientPort)
		require.NoError(t, err)
		defer plain.Close()
		require.NoError(t, plain.SetDeadline(time.Now().Add(time.Minute)))
		conn := tls.Client(plain, &tls.Config{Certificates: []tls.Certificate{old}, InsecureSkipVerify: true})
		_, _ = io.WriteString(conn, "GET /version HTTP/1.0\r\n\r\n")
		answer, _ := io.ReadAll(conn)
		return len(answer) > 0
	}
	require.True(t, greeted())

	require.NoError(t, a.API.RemovePeer(t.Context(), leaver.ID))
	require.False(t, greeted())
	leaver.AwaitLone()
	a.Add(leaver)
	require.False(t, greeted(), "its new stay does not revive the old one")

	ghost.StartDaemon()
	require.Equal(t, leaver.ID, ghost.ID)
	require.Equal(t, []string{ghost.Name()}, peerNames(t, ghost, client.Filter{}))
	ghost.StopDaemon()
	shown, err := a.API.Peer(t.Context(), leaver.ID)
	require.NoError(t, err)
	require.Equal(t, []string{leaver.Address(pool.PeerPort)}, shown.PeerAddresses)
	p.AwaitVoters(3)
}
