package e2e

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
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

// requireTurnedAway runs a daemon that must exit because it runs elsewhere.
func requireTurnedAway(t *testing.T, twin, running *pool.Peer) {
	t.Helper()
	result, err := twin.Try(t.Context(), "glusterd2", "--localstatedir", host.StateDir, "--rundir", pool.RunDir,
		"--clientaddress", twin.Address(pool.ClientPort), "--peeraddress", twin.Address(pool.PeerPort))
	require.Equal(t, 1, result.ExitCode, err)
	require.Contains(t, result.Stderr, "already running at "+running.Address(pool.PeerPort))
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

func TestOKToStopCountsVotersAndHealedBricks(t *testing.T) {
	p, a, b, c := threePeers(t)
	a.CreateStarted(pool.Replica3("data"))
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	await := func(peer *pool.Peer, words ...string) {
		t.Helper()
		pool.Eventually(t, fmt.Sprintf("the reasons against stopping %s are %q", peer.Name(), words), func(ctx context.Context) error {
			answer, err := b.API.OKToStop(ctx, peer.ID)
			if err == nil && !slices.EqualFunc(answer.Reasons, words, strings.Contains) {
				return fmt.Errorf("the answer is %+v", answer)
			}
			require.Equal(t, err == nil && len(words) == 0, answer.OK)
			return err
		})
		awaitCLI(t, b, "peer ok-to-stop "+peer.Name(), min(len(words), 1), words...)
	}
	await(a)

	c.StopDaemon()
	await(a, "the store would lose quorum", "volume data would lose quorum")
	await(c)
	// No outgoing connection can take a port this low.
	const port = 29000
	c.Flags = append(c.Flags, fmt.Sprintf("--brick-ports=%d-%[1]d", port))
	c.StartDaemon()
	await(a)

	// The brick runs and misses writes, since no other host can connect to it.
	m.Unmount()
	reopen := c.ShutPort(port)
	c.Kill(c.AwaitBrickOnline("data").PID)
	c.AwaitBrick("data", "runs behind the shut port", func(brick api.BrickStatus) bool { return brick.Online && brick.Port == port })
	p.Client.Mount(a, "data").Write(1, 3)
	p.AwaitHealth("data", api.HealthHealing)
	await(a, "1 of its 3 bricks would be online and healed")
	await(c)
	reopen()
	p.AwaitHealth("data", api.HealthHealthy)
	await(a)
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

func TestAPeerKeepsItsPlaceAtANewAddressAndACopyCannotTakeIt(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(pool.Replica3("data"))
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	before := len(memberSteps(p))
	requireAddress := func() {
		t.Helper()
		members, err := etcdOf(t, p, a, voterCertificate(t, a)).MemberList(t.Context())
		require.NoError(t, err)
		var urls []string
		for _, member := range members.Members {
			urls = append(urls, member.PeerURLs...)
		}
		url := func(peer *pool.Peer) string { return "https://" + peer.Address(pool.EtcdPeerPort) }
		require.ElementsMatch(t, []string{url(a), url(b), url(c)}, urls)
		shown, err := b.API.Peer(t.Context(), c.ID)
		require.NoError(t, err)
		require.Equal(t, []string{c.Address(pool.PeerPort)}, shown.PeerAddresses)
	}

	c.PowerOff()
	// The copy remembers only the address that is about to be given up.
	stale := cloneOf(t, p, c)
	require.NoError(t, c.Host.ChangeAddress())
	c.PowerOn()
	awaitSteps(t, p, before, "update address c")
	p.AwaitVoters(3)
	requireAddress()
	c.AwaitBrickOnline("data")
	pool.Eventually(t, "the mount that was there has the new address", func(ctx context.Context) error {
		_, err := p.Client.Try(ctx, "grep", "-q", "remote-host "+c.Host.Address().String(), m.Dir+"/.meta/graphs/active/volfile")
		return err
	})
	m.AwaitBricks(3)
	c.RequireFiles(c.BrickIn(volume).Path, m.Write(1, 3))

	c.StopDaemon()
	fresh := cloneOf(t, p, c)
	c.StartDaemon()
	p.AwaitVoters(3)
	for _, twin := range []*pool.Peer{fresh, stale} {
		requireTurnedAway(t, twin, c)
	}
	requireAddress()
	awaitSteps(t, p, before, "update address c")

	// The vote counts at the new address.
	b.StopDaemon()
	p.AwaitLiveness()
	_, err := c.API.EditPeer(t.Context(), c.ID, api.PeerEditRequest{Zone: "moved"})
	require.NoError(t, err)
}

func TestADeadVoterHoldsOnToNeitherAnAddressNorThePool(t *testing.T) {
	p, a, b, c := threePeers(t)
	etcd, wanted := etcdOf(t, p, a, voterCertificate(t, a)), "https://"+b.Address(2390)
	urlOf := func(ctx context.Context, peer *pool.Peer) (uint64, string, error) {
		list, err := etcd.MemberList(ctx)
		if err != nil {
			return 0, "", err
		}
		for _, member := range list.Members {
			if member.Name == peer.ID.String() {
				return member.ID, member.PeerURLs[0], nil
			}
		}
		return 0, "", fmt.Errorf("%s is no member", peer.Name())
	}
	dead, _, err := urlOf(t.Context(), c)
	require.NoError(t, err)
	c.PowerOff()

	// As if c had last been where b is about to move.
	pool.Eventually(t, "the dead voter has the address", func(ctx context.Context) error {
		_, err := etcd.MemberUpdate(ctx, dead, []string{wanted})
		if _, url, _ := urlOf(ctx, c); url == wanted {
			return nil
		}
		return fmt.Errorf("it has not: %w", err)
	})
	b.StopDaemon()
	b.Flags = append(b.Flags, "--etcdpurls", b.Address(2390))
	b.StartDaemon()
	pool.Eventually(t, "the live voter has it", func(ctx context.Context) error {
		_, url, err := urlOf(ctx, b)
		if err == nil && url != wanted {
			return fmt.Errorf("it is at %s", url)
		}
		return err
	})

	p.AwaitLiveness()
	require.NoError(t, a.API.ForceRemovePeer(t.Context(), c.ID))
	require.NoError(t, c.Host.PowerOn())
	result, err := c.Try(t.Context(), "glusterd2", "recover", "--yes")
	require.Error(t, err)
	require.Contains(t, result.Stderr, "was removed from the pool")
}
