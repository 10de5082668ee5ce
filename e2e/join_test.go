package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
	"github.com/bricklayer-storage/bricklayer/e2e/quickstart"
)

// installedPeer is a host as the package leaves it: a lone daemon with no
// settings and a secret of its own.
func installedPeer(t *testing.T, p *pool.Pool, flags ...string) *pool.Peer {
	t.Helper()
	peer := p.NewPeer()
	require.NoError(t, os.Remove(peer.Outside(pool.SecretPath)))
	peer.UseDefaults, peer.Flags = true, flags
	peer.StartDaemon()
	return peer
}

// useNewSecret has the scenario's client of each peer follow a join.
func useNewSecret(t *testing.T, peers ...*pool.Peer) {
	t.Helper()
	for _, peer := range peers {
		peer.API = peer.NewClient(client.WithSecret(secretOf(t, peer)))
	}
}

func joinToken(via *pool.Peer, flags ...string) string {
	return strings.TrimSpace(via.CLI(append([]string{"peer", "token"}, flags...)...))
}

// awaitGreeting waits until each peer's brick has the file that a scenario wrote.
func awaitGreeting(t *testing.T, p *pool.Pool, volume api.Volume) {
	t.Helper()
	for _, peer := range p.Peers {
		path := peer.BrickIn(volume).Path + "/greeting"
		pool.Eventually(t, peer.Name()+" has a copy", func(ctx context.Context) error {
			_, err := peer.Try(ctx, "grep", "-x", "hello", path)
			return err
		})
	}
}

func TestTheQuickStartWorksAsWritten(t *testing.T) {
	p := newPool(t, pool.Spec{})
	a, b, c := installedPeer(t, p), installedPeer(t, p), installedPeer(t, p)
	hosts := map[string]*pool.Peer{"a": a, "b": b, "c": c}
	quickstart.Follow(t, "../README.md", func(name, command string) string { return hosts[name].Run("sh", "-c", command) })

	require.Contains(t, a.Run("cat", "/proc/self/mounts"), "a:/data "+quickstart.MountPoint+" fuse.glusterfs")
	a.Run("sh", "-c", "echo hello >"+quickstart.MountPoint+"/greeting")
	a.Run("umount", quickstart.MountPoint)
	useNewSecret(t, b, c)
	p.AwaitVoters(3)
	volume := p.AwaitHealth("data", api.HealthHealthy)
	for _, peer := range p.Peers {
		require.Contains(t, peer.CLI("volume", "list"), "data")
	}
	awaitGreeting(t, p, volume)
}

func TestAJoinTokenAdmitsOneEmptyMachineOnce(t *testing.T) {
	p := newPool(t, pool.Spec{})
	a, b := installedPeer(t, p), installedPeer(t, p)
	requireRefused := func(on *pool.Peer, token, cause string) {
		t.Helper()
		result, err := on.Try(t.Context(), "glusterd2", "--join", token)
		require.ErrorContains(t, err, cause)
		require.Equal(t, 1, result.ExitCode)
	}

	revoked := joinToken(a)
	a.CLI("peer", "token", "revoke")
	requireRefused(b, revoked, "revoked")
	token := joinToken(a, "--zone", "east")
	// It is made last, because making a token drops those that have expired.
	brief, err := a.API.CreateJoinTokens(t.Context(), api.JoinTokensRequest{TTL: 1})
	require.NoError(t, err)
	requireRefused(b, token[:len(token)-9], "cut short")
	b.AddDevice(pool.DeviceDir, deviceSize)
	requireRefused(b, token, "it has devices")
	require.NoError(t, b.API.RemoveDevice(t.Context(), b.ID, pool.DeviceDir))
	<-time.After(time.Until(brief.ExpiresAt))
	requireRefused(b, brief.Tokens[0], "it expired at")

	// The refusals have not spent the token. It stays in b's flags from here on.
	b.StopDaemon()
	b.Flags = []string{"--join", token}
	b.StartDaemon()
	awaitLogged(t, b, "joined the pool", 1)
	require.Regexp(t, `\nb +online .* east `, b.CLI("peer", "list"))
	b.StopDaemon()
	b.StartDaemon()
	require.Contains(t, b.Run("glusterd2", "--join", token), "is in the pool as b")

	require.NoError(t, a.API.RemovePeer(t.Context(), b.ID))
	b.StopDaemon()
	b.StartDaemon()
	b.AwaitLone()
	requireRefused(b, token, "used up")
	require.NotContains(t, a.Console()+b.Console(), token)

	// Two machines that have never run a daemon race for one token.
	token = joinToken(a)
	ended := make(chan host.Result, 2)
	for _, node := range []*pool.Node{p.NewNode("x"), p.NewNode("y")} {
		daemon := node.Background("glusterd2", "--join", token)
		go func() {
			result, _ := daemon.Wait(t.Context())
			ended <- result
		}()
	}
	pool.Eventually(t, "one has joined, and the other has given up", func(ctx context.Context) error {
		peers, err := a.API.Peers(ctx, client.Filter{})
		if err == nil && (len(peers) != 2 || !peers[1].Online || len(ended) != 1) {
			err = fmt.Errorf("%d have ended, and the peers are %+v", len(ended), peers)
		}
		return err
	})
	loser := <-ended
	require.Equal(t, 1, loser.ExitCode)
	require.Contains(t, loser.Stderr, "another machine has used it")
}

func TestAPoolOnIPv6ServesAVolume(t *testing.T) {
	p := newPool(t, pool.Spec{})
	// The first peer names its network, and the token takes the second there.
	a := p.NewPeer()
	addAddress(a.Node, "fd00:b::a/64")
	a.UseDefaults, a.Flags = true, []string{"--peeraddress", "[FD00:B::A]"}
	a.StartDaemon()
	b := installedPeer(t, p)
	addAddress(b.Node, "fd00:b::b/64")
	require.Contains(t, b.Run("glusterd2", "--join", joinToken(a)), "at [fd00:b::b]:24008")
	useNewSecret(t, b)
	require.Contains(t, a.Run("glustercli", "--endpoints", "[fd00:b::b]", "peer", "list"), "[fd00:b::a]:24008")

	a.AddDevice(pool.DeviceDir, deviceSize)
	b.AddDevice(pool.DeviceDir, deviceSize)
	volume := a.CreateStarted(api.VolumeCreateRequest{Name: "data", Size: pool.VolumeSize, Replica: 2})
	b.Run("mount", "-t", "glusterfs", "-o", "xlator-option=transport.address-family=inet6", mountableIPv6(b.Node, "fd00:b::a")+":/data", "/mnt")
	b.Run("sh", "-c", "echo hello >/mnt/greeting")
	awaitGreeting(t, p, volume)

	a.StopDaemon()
	pool.Eventually(t, "the mount has turned to b for its volfiles", func(ctx context.Context) error {
		_, err := b.Try(ctx, "sh", "-c", `ss -Htnp dst '[fd00:b::b]:24007' | grep -q "pid=$(pgrep -f 'fuse.* /mnt$' | head -1),"`)
		return err
	})
	a.StartDaemon()
	b.Run("umount", "/mnt")
}

// mountableIPv6 spells an address for a host's mount command. GlusterFS 11 takes
// what follows the last colon for a port, and release 10 knows no port there.
func mountableIPv6(n *pool.Node, address string) string {
	if strings.HasPrefix(n.Run("glusterfs", "--version"), "glusterfs 10.") {
		return address
	}
	return fmt.Sprint(address, ":", pool.ClientPort)
}

func TestAJoinByTokenAndARemovalOutlastACrashAtEachStep(t *testing.T) {
	t.Parallel()
	for role, step := range map[string]string{"pool": "about to commit, for join.(*Inviter).answerApplication", "joiner": "synced a directory"} {
		t.Run(role, func(t *testing.T) {
			p := newPool(t, pool.Spec{Peers: 1, Crashable: true})
			a, b := p.Peers[0], p.NewPeer()
			b.StartDaemon()
			victim := map[string]*pool.Peer{"pool": a, "joiner": b}[role]
			listed := func(count int) func(context.Context) error {
				return func(ctx context.Context) error {
					for _, via := range p.Peers {
						if peers, err := via.API.Peers(ctx, client.Filter{}); err != nil || len(peers) != count {
							return errors.Join(err, fmt.Errorf("%s lists %+v", via.Name(), peers))
						}
					}
					return nil
				}
			}
			join := func() pool.Trial {
				token := joinToken(a)
				return pool.Trial{What: "a join", Victim: victim, Finished: listed(2), Check: p.AwaitLiveness, Request: func(ctx context.Context) error {
					// With that pid file it cannot take the place of a daemon that has died.
					_, err := b.Try(ctx, "glusterd2", "--pidfile", "/nowhere/pid", "--join", token)
					return err
				}}
			}
			removal := func() pool.Trial {
				return pool.Trial{
					What: "a removal", Victim: victim, Finished: listed(1), Check: b.AwaitLone,
					Request:    func(ctx context.Context) error { return a.API.RemovePeer(ctx, b.ID) },
					DoneBefore: refusedWith(http.StatusNotFound, "peer not found"),
				}
			}
			requireSteps(t, p.CrashAtEachStep(join, removal), step)
		})
	}
}
