package pool

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/internal/token"
)

// The ports of a daemon.
const (
	ClientPort = 24007
	PeerPort   = 24008
)

const (
	// RunDir is the daemon's run directory.
	RunDir = "/run/glusterd2"
	// SecretPath is the daemon's secret.
	SecretPath = host.StateDir + "/auth"
	// DeviceDir is the device that a Spec gives each peer.
	DeviceDir = host.DiskDir + "/disk1"
)

// Peer is a host with a daemon.
type Peer struct {
	*Node
	// ID is known once the daemon has started.
	ID uuid.UUID
	// API calls this peer's daemon and no other, with the secret that the
	// daemon held when it last started.
	API *client.Client
	// Flags are added to the daemon's command line at its next start.
	Flags []string
	// UseDefaults starts the daemon with no directories and no addresses.
	UseDefaults bool
	// TLS, if set, makes new clients speak https with this trust.
	TLS *tls.Config

	pool   *Pool
	secret []byte
	// These say what the scenario has done to the peer, not what it does.
	started, frozen, cut bool
}

// NewPeer adds a host that holds the pool's secret. Its daemon is not started.
func (p *Pool) NewPeer() *Peer {
	p.t.Helper()
	name := string(rune('a' + len(p.Peers)))
	peer := &Peer{Node: p.NewNode(name), Flags: slices.Clone(p.spec.Flags), pool: p}
	require.NoError(p.t, os.WriteFile(peer.Outside(SecretPath), p.secret, 0o600))
	if p.spec.LastRelease {
		peer.InstallLastRelease()
	}
	p.Peers = append(p.Peers, peer)
	return peer
}

func (p *Pool) byID(id uuid.UUID) *Peer {
	if i := slices.IndexFunc(p.Peers, func(peer *Peer) bool { return peer.ID == id }); i >= 0 {
		return p.Peers[i]
	}
	return nil
}

// Outside says where the scenario can reach a file that outlives a power cut.
func (p *Peer) Outside(file string) string {
	p.t.Helper()
	path, err := p.Host.OutsidePath(file)
	require.NoError(p.t, err)
	return path
}

// Address returns the peer's present address with a port.
func (p *Peer) Address(port uint16) string {
	return netip.AddrPortFrom(p.Host.Address(), port).String()
}

// NewClient returns a client of this peer's daemon. It has no secret unless an
// option gives it one.
func (p *Peer) NewClient(options ...client.Option) *client.Client {
	p.t.Helper()
	c, err := client.New([]string{p.Name()}, append(options, client.WithDialer(p.dial), client.WithTLSConfig(p.TLS))...)
	require.NoError(p.t, err)
	return c
}

func (p *Peer) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	return p.pool.Dial(ctx, p.Node, ClientPort)
}

// Do sends the daemon a signed request that the typed client could not make.
func (p *Peer) Do(ctx context.Context, method, path, body string) (status int, answer []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+p.Address(ClientPort)+path, strings.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if err := token.Sign(request, token.User, p.secret, time.Now()); err != nil {
		return 0, nil, err
	}
	caller := http.Client{Timeout: patience, Transport: &http.Transport{DialContext: p.dial, DisableKeepAlives: true}}
	response, err := caller.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	return response.StatusCode, answer, err
}

// TryCLI runs glustercli on the peer, against its own daemon.
func (p *Peer) TryCLI(ctx context.Context, args ...string) (host.Result, error) {
	command := []string{"glustercli"}
	if !p.UseDefaults {
		command = append(command, "--endpoints", "http://"+p.Address(ClientPort))
	}
	return p.Try(ctx, append(command, args...)...)
}

// CLI runs a glustercli command that must succeed, and returns its output.
func (p *Peer) CLI(args ...string) string {
	p.t.Helper()
	result, err := p.TryCLI(p.t.Context(), args...)
	require.NoError(p.t, err)
	return result.Stdout
}

func (p *Peer) live() bool { return p.started && !p.frozen && !p.cut }

// StartDaemon returns once the daemon answers, with or without quorum.
func (p *Peer) StartDaemon() {
	p.t.Helper()
	p.Launch()
	p.awaitDaemon()
}

// StartDaemons starts several daemons at the same moment.
func StartDaemons(peers ...*Peer) {
	for _, p := range peers {
		p.Launch()
	}
	for _, p := range peers {
		p.awaitDaemon()
	}
}

// Launch starts the daemon, and does not wait for it.
func (p *Peer) Launch() {
	p.t.Helper()
	if p.pool.spec.StateDisks {
		p.mountStateDisk()
	}
	var args []string
	if !p.UseDefaults {
		args = []string{
			"--localstatedir", host.StateDir, "--logdir", host.LogDir, "--rundir", RunDir,
			"--clientaddress", p.Address(ClientPort), "--peeraddress", p.Address(PeerPort),
		}
	}
	require.NoError(p.t, p.Host.StartDaemon(append(args, p.Flags...)...))
	p.started = true
}

func (p *Peer) awaitDaemon() {
	p.t.Helper()
	Eventually(p.t, "the daemon answers", func(ctx context.Context) error {
		return p.ask(ctx, p.NewClient().Ping)
	})
	secret, err := os.ReadFile(p.Outside(SecretPath))
	require.NoError(p.t, err)
	p.secret, p.API = secret, p.NewClient(client.WithSecret(secret))
	if p.ID == uuid.Nil {
		p.AwaitLone()
	}
}

// AwaitLone waits until the daemon is a working pool of one, and learns its ID.
func (p *Peer) AwaitLone() {
	p.t.Helper()
	Eventually(p.t, "the daemon is a pool of one", func(ctx context.Context) error {
		return p.ask(ctx, func(ctx context.Context) error {
			peers, err := p.API.Peers(ctx, client.Filter{})
			if err != nil {
				return err
			}
			if len(peers) != 1 || peers[0].Name != p.Name() || !peers[0].Online {
				return fmt.Errorf("it lists %+v", peers)
			}
			p.ID = peers[0].ID
			return nil
		})
	})
}

// StopDaemon sends SIGTERM and waits for the daemon to exit.
func (p *Peer) StopDaemon() {
	p.t.Helper()
	p.endDaemon(syscall.SIGTERM)
}

// KillDaemon sends SIGKILL and waits for the daemon to exit.
func (p *Peer) KillDaemon() {
	p.t.Helper()
	p.endDaemon(syscall.SIGKILL)
}

func (p *Peer) endDaemon(sig syscall.Signal) {
	p.t.Helper()
	require.NoError(p.t, p.Host.SignalDaemon(sig))
	p.awaitExit()
}

func (p *Peer) awaitExit() {
	p.t.Helper()
	Eventually(p.t, "the daemon of "+p.Name()+" exits", func(context.Context) error {
		if _, running := p.Host.DaemonPID(); running {
			return errors.New("it still runs")
		}
		return nil
	})
	p.started, p.frozen = false, false
}

// Freeze stops the daemon, and nothing else on its host, until Thaw.
//
// Hosts share the kernel's loop devices. One that the daemon has only just
// opened may go to another host, whose power cut could then not detach it. So
// the daemon is stopped at a moment when it has none open.
func (p *Peer) Freeze() {
	p.t.Helper()
	Eventually(p.t, "the daemon of "+p.Name()+" stops with no loop device open", func(context.Context) error {
		p.halt()
		pid, _ := p.Host.DaemonPID()
		open := p.Run("find", fmt.Sprintf("/proc/%d/fd", pid), "-ignore_readdir_race", "-lname", "/dev/loop[0-9]*", "-printf", "%l ")
		if open == "" {
			return nil
		}
		p.Thaw()
		return fmt.Errorf("it has %s", open)
	})
}

// halt stops the daemon wherever it is.
func (p *Peer) halt() {
	p.t.Helper()
	require.NoError(p.t, p.Host.SignalDaemon(syscall.SIGSTOP))
	pid, _ := p.Host.DaemonPID()
	p.awaitStop(pid)
	p.frozen = true
}

// Thaw lets a frozen daemon go on.
func (p *Peer) Thaw() {
	p.t.Helper()
	require.NoError(p.t, p.Host.SignalDaemon(syscall.SIGCONT))
	p.frozen = false
}

// CutLink drops all traffic of the host, bricks included, until RestoreLink.
func (p *Peer) CutLink() {
	p.t.Helper()
	require.NoError(p.t, p.Host.CutLink())
	p.cut = true
}

// RestoreLink ends CutLink.
func (p *Peer) RestoreLink() {
	p.t.Helper()
	require.NoError(p.t, p.Host.RestoreLink())
	p.cut = false
}

// PowerOff cuts the host's power. It does not wait for the others to notice.
func (p *Peer) PowerOff() {
	p.t.Helper()
	p.started, p.frozen, p.cut, p.mounts = false, false, false, nil
	require.NoError(p.t, p.Host.PowerOff())
}

// PowerOn boots the host and starts its daemon, as a service manager would.
func (p *Peer) PowerOn() {
	p.t.Helper()
	PowerOn(p)
}

// PowerOn boots several hosts and starts their daemons at the same moment.
func PowerOn(peers ...*Peer) {
	for _, p := range peers {
		require.NoError(p.t, p.Host.PowerOn())
	}
	StartDaemons(peers...)
}

// Add joins a lone daemon to this peer's pool.
func (p *Peer) Add(joiner *Peer) {
	p.t.Helper()
	added, err := p.API.AddPeer(p.t.Context(), api.PeerAddRequest{Addresses: []string{joiner.Address(PeerPort)}})
	require.NoError(p.t, err, "add %s through %s", joiner.Name(), p.Name())
	joiner.ID = added.ID
}
