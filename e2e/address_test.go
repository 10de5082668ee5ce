package e2e

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// requireTurnedAway runs a daemon that must exit because it runs elsewhere.
func requireTurnedAway(t *testing.T, twin, running *pool.Peer) {
	t.Helper()
	result, err := twin.Try(t.Context(), "glusterd2", "--localstatedir", host.StateDir, "--rundir", pool.RunDir,
		"--clientaddress", twin.Address(pool.ClientPort), "--peeraddress", twin.Address(pool.PeerPort))
	require.Equal(t, 1, result.ExitCode, err)
	require.Contains(t, result.Stderr, "already running at "+running.Address(pool.PeerPort))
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
