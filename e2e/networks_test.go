package e2e

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// unsetPeers makes three hosts whose daemons, not yet started, have no address set.
func unsetPeers(t *testing.T, flags ...string) (p *pool.Pool, a, b, c *pool.Peer) {
	p = newPool(t, pool.Spec{Client: true, Flags: flags})
	a, b, c = p.NewPeer(), p.NewPeer(), p.NewPeer()
	a.UseDefaults, b.UseDefaults, c.UseDefaults = true, true, true
	return p, a, b, c
}

// gather starts the daemons, adds the others to the first by the hosts that at gives, and makes a volume.
func gather(p *pool.Pool, at func(*pool.Peer) string) api.Volume {
	pool.StartDaemons(p.Peers...)
	for _, peer := range p.Peers[1:] {
		p.Peers[0].CLI("peer", "add", at(peer))
	}
	p.AwaitVoters(3)
	for _, peer := range p.Peers {
		peer.AddDevice(pool.DeviceDir, deviceSize)
	}
	return p.Peers[0].CreateStarted(pool.Replica3("data"))
}

func ownAddress(peer *pool.Peer) string { return peer.Host.Address().String() }

// numbered returns the address of a peer in a network: a has 1, b has 2.
func numbered(network string) func(*pool.Peer) string {
	return func(peer *pool.Peer) string { return fmt.Sprint(network, peer.Name()[0]-'a'+1) }
}

func addAddress(n *pool.Node, prefix string) {
	if !strings.Contains(prefix, ":") {
		n.Run("ip", "address", "add", prefix, "dev", "eth0")
		return
	}
	// A host that is a container has IPv6 off, and its own /proc/sys is read-only.
	n.Run("unshare", "--mount-proc", "sysctl", "net.ipv6.conf.eth0.disable_ipv6=0", "net.ipv6.conf.lo.disable_ipv6=0")
	n.Run("ip", "address", "add", prefix, "dev", "eth0", "nodad")
}

// setNames gives a host an /etc/hosts of its own. As on Debian, its own name is 127.0.1.1 there.
func setNames(p *pool.Pool, n *pool.Node, at func(*pool.Peer) string) {
	text := "127.0.0.1 localhost\n127.0.1.1 " + n.Name() + "\n"
	for _, peer := range p.Peers {
		if peer.Node != n {
			text += at(peer) + " " + peer.Name() + "\n"
		}
	}
	n.WriteFile("/tmp/hosts", text)
	n.Run("mount", "--bind", "/tmp/hosts", "/etc/hosts")
}

// awaitTold waits until another peer lists one at these hosts, for peers and for clients.
func awaitTold(t *testing.T, via, peer *pool.Peer, toPeers, toClients string) {
	t.Helper()
	want := fmt.Sprint([]string{net.JoinHostPort(toPeers, "24008")}, []string{net.JoinHostPort(toClients, "24007")}, true)
	pool.Eventually(t, peer.Name()+" is at "+want, func(ctx context.Context) error {
		shown, err := via.API.Peer(ctx, peer.ID)
		if got := fmt.Sprint(shown.PeerAddresses, shown.ClientAddresses, shown.Online); err == nil && got != want {
			return fmt.Errorf("it is at %s", got)
		}
		return err
	})
}

func requireThreeCopies(p *pool.Pool, m *pool.Mount, volume api.Volume, seed uint64) {
	m.AwaitBricks(3)
	files := m.Write(seed, 2)
	p.AwaitHealth(volume.Name, api.HealthHealthy)
	for _, peer := range p.Peers[:3] {
		peer.RequireFiles(peer.BrickIn(volume).Path, files)
	}
}

func TestAPeerWhoseAddressComesAfterItsDaemonKeepsThatAddress(t *testing.T) {
	p, a, b, c := unsetPeers(t)
	// The first peer was never added by any address, and the second binds its own.
	b.UseDefaults = false
	volume := gather(p, ownAddress)

	for _, late := range []*pool.Peer{c, a, b} {
		late.PowerOff()
		require.NoError(t, late.Host.PowerOn())
		late.Run("ip", "address", "flush", "dev", "eth0")
		addAddress(late.Node, "172.17.0.1/16") // A bridge for containers is up first.
		logged := len(late.Console())
		late.Launch()
		late.AwaitLogged(logged, `peer-address="`+late.Address(pool.PeerPort)+`"`)
		addAddress(late.Node, ownAddress(late)+"/24")

		p.AwaitVoters(3)
		late.AwaitBrickOnline("data")
		awaitTold(t, late, late, ownAddress(late), ownAddress(late))
	}
	requireThreeCopies(p, p.Client.Mount(a, "data"), volume, 1)
}

func TestARunningPeerFollowsANewAddressThatTheOthersReach(t *testing.T) {
	p, a, _, c := unsetPeers(t)
	volume := gather(p, ownAddress)
	setOptions(t, a, "data", map[string]string{"network.ping-timeout": "5"})
	m := p.Client.Mount(a, "data")
	c.StopDaemon()
	twin := cloneOf(t, p, c)
	c.StartDaemon()
	p.AwaitVoters(3)
	// A copy tells the same address as the peer itself, and must not take it from there.
	result, err := twin.Try(t.Context(), "glusterd2")
	require.Equal(t, 1, result.ExitCode, err)
	require.Contains(t, result.Stderr, "already running at "+c.Address(pool.PeerPort))

	old := ownAddress(c)
	require.NoError(t, c.Host.ChangeAddress())
	awaitTold(t, a, c, ownAddress(c), ownAddress(c))
	p.AwaitVoters(3)
	// An idle one may be left by the member that was stopped, until its keepalive ends it.
	unsent := c.Run("sh", "-ec", `all=$(ss -Htn state established src "$1" dport = :2380); echo "$all" | awk '$2 > 0'`, "sh", old)
	require.Empty(t, unsent, "etcd goes on sending into these")
	pool.Eventually(t, "the mount has the new address", func(ctx context.Context) error {
		_, err := p.Client.Try(ctx, "grep", "-q", "remote-host "+ownAddress(c), m.Dir+"/.meta/graphs/active/volfile")
		return err
	})
	requireThreeCopies(p, m, volume, 1)
}

func TestAPeerFollowsANewAddressAmongPeersOfTheLastRelease(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 3, LastRelease: true})
	a, c := p.Peers[0], p.Peers[2]
	c.StopDaemon()
	c.InstallCurrent()
	require.NoError(t, c.Host.ChangeAddress())
	c.UseDefaults = true
	c.StartDaemon()
	awaitTold(t, a, c, ownAddress(c), ownAddress(c))
}

func TestTheOnlyVoterFollowsANewAddressWhileTheOtherPeerIsDown(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 2})
	a, b := p.Peers[0], p.Peers[1]
	b.StopDaemon()
	a.StopDaemon()
	require.NoError(t, a.Host.ChangeAddress())
	a.UseDefaults = true
	a.StartDaemon()
	awaitTold(t, a, a, ownAddress(a), ownAddress(a))
}

func TestACopyThatWasStartedWithAPeersAddressEndsWhenThatPeerIsBack(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 2})
	b := p.Peers[1]
	b.StopDaemon()
	twin := cloneOf(t, p, b)
	// The copy of a whole machine says just what the peer would.
	twin.Run("hostname", b.Name())
	ended := make(chan host.Result, 1)
	go func() {
		result, _ := twin.Try(t.Context(), "timeout", "60", "glusterd2", "--rundir", pool.RunDir, "--peeraddress", ownAddress(b))
		ended <- result
	}()
	pool.Eventually(t, "the copy serves", twin.NewClient().Ping)
	b.StartDaemon()
	require.Contains(t, (<-ended).Stderr, "already running at "+b.Address(pool.PeerPort))
}

func TestAPoolStaysOnTheNetworkByWhichItsPeersWereAdded(t *testing.T) {
	p, a, b, c := unsetPeers(t, "--unknown-grace", "2s")
	storage := numbered("10.88.0.")
	for _, peer := range p.Peers {
		addAddress(peer.Node, storage(peer)+"/24")
	}
	b.Flags = append(b.Flags, "--advertise-clientaddress", "b")
	gather(p, storage)
	awaitTold(t, c, a, storage(a), storage(a))
	awaitTold(t, c, b, storage(b), "b")

	// With a route to the others, and no address among them, it does with the other network.
	c.Run("ip", "address", "delete", storage(c)+"/24", "dev", "eth0")
	c.Run("ip", "route", "add", "10.88.0.0/24", "dev", "eth0")
	awaitTold(t, a, c, ownAddress(c), ownAddress(c))
	addAddress(c.Node, storage(c)+"/24")
	awaitTold(t, a, c, storage(c), storage(c))
	p.AwaitVoters(3)
}

func TestAFirstPeerWhoseFirstAddressNobodyReachesIsJoinedByItsToken(t *testing.T) {
	p := newPool(t, pool.Spec{})
	a := p.NewPeer()
	a.Run("ip", "address", "flush", "dev", "eth0")
	addAddress(a.Node, "172.17.0.1/16")
	addAddress(a.Node, ownAddress(a)+"/24")
	a.UseDefaults = true
	a.StartDaemon()
	awaitTold(t, a, a, "172.17.0.1", "172.17.0.1")

	b, c := installedPeer(t, p), installedPeer(t, p)
	b.Run("glusterd2", "--join", joinToken(a))
	c.Run("glusterd2", "--join", joinToken(a))
	useNewSecret(t, b, c)
	awaitTold(t, b, a, ownAddress(a), ownAddress(a))
	p.AwaitVoters(3)
}

func TestAPeerBehindATranslatedAddressIsKnownByIt(t *testing.T) {
	p, a, b, c := unsetPeers(t)
	outside := numbered("10.99.0.")
	for _, n := range []*pool.Node{a.Node, b.Node, c.Node, p.Client} {
		n.Run("ip", "route", "add", "10.99.0.0/24", "dev", "eth0")
		rules := "add table ip outside; add chain ip outside output { type nat hook output priority -100; }"
		for _, peer := range p.Peers {
			rules += fmt.Sprintf("; add rule ip outside output ip daddr %s dnat to %s", outside(peer), ownAddress(peer))
		}
		n.Run("nft", rules)
	}
	a.UseDefaults, a.Flags = false, []string{"--advertise-peeraddress", outside(a), "--advertise-clientaddress", outside(a)}
	volume := gather(p, outside)
	c.StopDaemon()
	c.StartDaemon()

	for _, peer := range p.Peers {
		awaitTold(t, a, peer, outside(peer), outside(peer))
	}
	requireThreeCopies(p, p.Client.Mount(a, "data"), volume, 1)
}

func TestPeersWhoseOwnNamesAreLoopbackAddressesFormAPool(t *testing.T) {
	p, a, b, _ := unsetPeers(t)
	for _, peer := range p.Peers {
		setNames(p, peer.Node, ownAddress)
		peer.Flags = []string{"--peeraddress", peer.Name(), "--clientaddress", peer.Name()}
	}
	volume := gather(p, (*pool.Peer).Name)

	awaitTold(t, a, b, "b", "b")
	requireThreeCopies(p, p.Client.Mount(a, "data"), volume, 1)
	requireThreeCopies(p, b.Mount(b, "data"), volume, 2)
}

func TestPeersWhoseNamesHaveOnlyIPv6AddressesServeAVolume(t *testing.T) {
	p, a, b, _ := unsetPeers(t)
	six := numbered("fd00:b::")
	addAddress(p.Client, "fd00:b::99/64")
	setNames(p, p.Client, six)
	for _, peer := range p.Peers {
		addAddress(peer.Node, six(peer)+"/64")
		setNames(p, peer.Node, six)
	}
	// Alone, a has nobody to ask for its name, so this brick first listens on IPv4.
	a.Flags = []string{"--peeraddress", "a"}
	a.StartDaemon()
	a.AddDevice(host.DiskDir+"/early", deviceSize)
	a.CreateStarted(api.VolumeCreateRequest{Name: "early", Size: pool.VolumeSize})
	a.StopDaemon()
	volume := gather(p, (*pool.Peer).Name)

	const overIPv6 = "xlator-option=transport.address-family=inet6"
	requireThreeCopies(p, p.Client.Mount(a, "data", overIPv6), volume, 1)
	p.Client.Mount(a, "early", overIPv6).Write(1, 1)
	b.Run("mount", "--mkdir", "-t", "glusterfs", "localhost:/data", "/mnt/own")
	b.Run("cat", "/mnt/own/seed-1/file-0001")
	b.Run("umount", "/mnt/own")
	awaitTold(t, a, b, "b", six(b))
}

func TestAProxyInTheEnvironmentGetsNoneOfThePoolsOwnTraffic(t *testing.T) {
	const closed = "http://127.0.0.1:9"
	p, a, _, _ := unsetPeers(t)
	for _, peer := range p.Peers {
		peer.Run("mv", host.DaemonPath, host.DaemonPath+"-itself")
		peer.WriteFile(host.DaemonPath, fmt.Sprintf("#!/bin/sh\nexport https_proxy=%s HTTP_PROXY=%[1]s\nexec \"$0-itself\" \"$@\"\n", closed))
		peer.Run("chmod", "+x", host.DaemonPath)
	}
	gather(p, ownAddress)

	a.Run("env", "http_proxy="+closed, "glustercli", "--endpoints", a.Address(pool.ClientPort), "peer", "list")
	// What a rollout starts has the same environment.
	pid, _ := a.Host.DaemonPID()
	a.CLI("cluster", "rollout", "--wait")
	require.NotContains(t, strings.ToLower(a.Run("cat", fmt.Sprintf("/proc/%d/environ", pid))), "no_proxy=*")
	p.AwaitVoters(3)
}
