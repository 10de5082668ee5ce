// Package pool is the toolkit of the end-to-end scenarios: it makes pools of
// real daemons on the hosts of any driver, drives them from outside, and audits
// them when the scenario ends.
//
// A method that returns no error fails the scenario instead, and so belongs on
// the scenario's own goroutine.
package pool

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
)

// Sizes in bytes.
const (
	MiB = 1 << 20
	GiB = 1 << 30
)

// T is the part of testing.T that a pool needs.
type T interface {
	require.TestingT
	Cleanup(func())
	Context() context.Context
	Failed() bool
	Helper()
	Logf(format string, args ...any)
	Name() string
}

// Spec describes a pool.
type Spec struct {
	// Peers are named a, b, c and so on.
	Peers int
	// DeviceSize caps the loop device that each peer gets. Zero means none.
	DeviceSize uint64
	// Client adds a host with no daemon, to mount volumes on.
	Client bool
	// Flags are added to each daemon's command line.
	Flags []string
	// Crashable gives the peers a daemon with crash points.
	Crashable bool
	// LastRelease has the peers begin with the programs of the last release,
	// and so the pool with its format, until Upgrade.
	LastRelease bool
	// Debian, unless empty, is the suite whose programs the hosts begin with.
	// The last release can set options only on Debian12.
	Debian string
	// StateDisks gives each peer's state directory a small file system of its
	// own. Outside does not see into it.
	StateDisks bool
	// KeepLogs keeps the logs of a scenario that passed too.
	KeepLogs bool
}

// Pool is the hosts of one scenario.
type Pool struct {
	// Peers holds every host that has a daemon, whether it has joined or not.
	Peers []*Peer
	// Client is nil unless the Spec asked for it.
	Client *Node

	t       T
	rig     *Rig
	spec    Spec
	network host.Network
	secret  []byte
	logDir  string
}

// New makes a pool and returns once its store has all its voters. When the
// scenario ends the pool is audited and removed, so the scenario must leave it
// with quorum. A data race that any of its daemons reported fails the scenario.
// Its logs are kept if the scenario failed.
func (r *Rig) New(t T, spec Spec) *Pool {
	t.Helper()
	p := &Pool{t: t, rig: r, spec: spec, secret: []byte(rand.Text())}
	p.logDir = r.newLogs(t, spec.KeepLogs)
	network, err := r.driver(p.logDir)
	require.NoError(t, err)
	p.network = network
	t.Cleanup(func() {
		if t.Failed() {
			p.printConsoles()
		}
		assert.NoError(t, network.Close(), "the pool left something behind")
		assert.NoError(t, reportedRaces(os.DirFS(p.logDir)))
	})
	t.Cleanup(func() {
		if !t.Failed() {
			// The scenario's context has ended by now.
			assert.NoError(t, poll(context.Background(), auditPatience, p.audit), "audit at the end of the scenario")
		}
	})

	for range spec.Peers {
		p.NewPeer().Launch()
	}
	if spec.Client {
		p.Client = p.NewNode("client")
	}
	for i, peer := range p.Peers {
		peer.awaitDaemon()
		if i > 0 {
			p.Peers[0].Add(peer)
		}
	}
	if spec.Peers >= 3 {
		p.AwaitVoters(3)
	}
	if spec.DeviceSize > 0 {
		for _, peer := range p.Peers {
			peer.AddDevice(DeviceDir, spec.DeviceSize)
		}
	}
	return p
}

// NewNode adds a host that has the programs but runs no daemon.
func (p *Pool) NewNode(name string) *Node {
	p.t.Helper()
	h, err := p.network.AddHost(name)
	require.NoError(p.t, err)
	if p.spec.Debian != "" && !runsSuite(p.t, h, p.spec.Debian) {
		h.SetSystem(p.rig.DebianRoot(p.t, p.spec.Debian))
		require.NoError(p.t, errors.Join(h.PowerOff(), h.PowerOn()))
	}
	n := &Node{Host: h, t: p.t}
	p.installCurrent(n)
	return n
}

// Live lists the peers whose daemons should answer.
func (p *Pool) Live() []*Peer {
	return slices.DeleteFunc(slices.Clone(p.Peers), func(peer *Peer) bool { return !peer.live() })
}

// Dial connects to a port of a host from the pool's network.
func (p *Pool) Dial(ctx context.Context, n *Node, port uint16) (net.Conn, error) {
	return p.network.DialContext(ctx, "tcp", netip.AddrPortFrom(n.Host.Address(), port).String())
}

// Leader returns the peer that leads the store.
func (p *Pool) Leader() *Peer {
	p.t.Helper()
	var leader *Peer
	Eventually(p.t, "a live peer leads the store", func(ctx context.Context) error {
		status, err := p.Live()[0].API.ClusterStatus(ctx)
		if err != nil {
			return err
		}
		for _, member := range status.Members {
			if peer := p.byID(member.PeerID); member.Role == api.RoleLeader && peer != nil && peer.live() {
				leader = peer
				return nil
			}
		}
		return fmt.Errorf("the members are %+v", status.Members)
	})
	return leader
}
