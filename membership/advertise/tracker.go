package advertise

import (
	"cmp"
	"maps"
	"net/netip"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/internal/address"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/membership/lifetime"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/membership/view"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// Config is what a Tracker needs.
type Config struct {
	Settings Settings
	// Run is new at each start of the daemon.
	Run uuid.UUID
	// Name, Version and BrickRoot are those of state.Presence.
	Name, Version, BrickRoot string
	// Grace is that of a Situation.
	Grace    time.Duration
	Self     uuid.UUID
	Identity *identity.File
	Store    *store.Store
	Mesh     *mesh.Mesh
	View     *view.View
	Lifetime *lifetime.Lifetime
	Metrics  *controller.Metrics
	Log      logrus.FieldLogger
}

// Tracker knows where this peer tells the others, and the clients, to find it.
type Tracker struct {
	cfg Config

	// These belong to Run.
	unreachedSince time.Time
	last           look
	logged         controller.LogOnce

	mu    sync.Mutex
	hosts Hosts
	// six is told to clients in place of a name that has only IPv6 addresses.
	six string
}

// NewTracker begins where the pool last had this peer, whatever the machine has now.
// It registers its procedures with the mesh.
func NewTracker(cfg Config) *Tracker {
	id, machine := cfg.Identity.Get(), address.Here()
	told := cmp.Or(address.HostOf(id.Contacts[cfg.Self]), id.Host)
	// A recovery may be on another machine, and have no peer left to ask.
	if told == "" || (id.Founding && !address.IsName(told) && !machine.Has(told)) {
		told = cfg.Settings.Guess(machine)
	}
	t := &Tracker{cfg: cfg, hosts: Hosts{Told: cmp.Or(cfg.Settings.Fixed(), told), Home: id.Host}}
	recorded, _ := cfg.Store.Snapshot().Peer(cfg.Self)
	if ip, _ := netip.ParseAddr(recorded.Host()); ip.Is6() {
		t.six = ip.String()
	}
	callBack.Serve(cfg.Mesh, t.answerCallBack)
	lookUp.Serve(cfg.Mesh, address.Lookup)
	return t
}

// Presence is what this peer says of itself. Its addresses may change while it runs.
func (t *Tracker) Presence() state.Presence {
	hosts, six := t.get()
	p := t.PresenceAt(hosts.Told)
	if six != "" && address.IsName(p.Host()) {
		p.ClientAddress = address.Address{Host: six, Port: t.cfg.Settings.ToClients.Port}.String()
	}
	return p
}

// PresenceAt says how the pool would find this peer, had it reached it at a host.
func (t *Tracker) PresenceAt(host string) state.Presence {
	p := t.cfg.Settings.Presence(host)
	p.Name, p.Version, p.BrickRoot = t.cfg.Name, t.cfg.Version, t.cfg.BrickRoot
	return p
}

func (t *Tracker) get() (_ Hosts, six string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.hosts, t.six
}

// move has the peer tell another host, unless it has moved since it was at from.
func (t *Tracker) move(from, to Hosts) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.hosts != from || from == to {
		return nil
	}
	err := t.cfg.Identity.Update(func(id *identity.Identity) {
		id.Host, id.Contacts = to.Home, maps.Clone(id.Contacts)
		if id.Contacts != nil {
			id.Contacts[t.cfg.Self] = t.PresenceAt(to.Told).PeerAddress
		}
	})
	if err == nil {
		t.hosts = to
		if to.Told != from.Told {
			t.cfg.Log.WithField("from", from.Told).WithField("to", to.Told).Info("this peer is now at another address")
		}
	}
	return err
}

// guessing reports whether no setting and no other peer vouches for this peer's host.
func (t *Tracker) guessing() bool {
	return t.cfg.Settings.Fixed() == "" && len(t.cfg.Store.Snapshot().Peers()) <= 1
}

// JoinNetwork puts a first peer on the network by which it adds the second. With
// volumes it stays where their clients have it, as long as that works.
func (t *Tracker) JoinNetwork(host string) error {
	if !t.guessing() || !t.cfg.Settings.Client.Wildcard() || address.IsLoopback(host) || len(t.cfg.Store.Snapshot().Volumes()) > 0 {
		return nil
	}
	from, _ := t.get()
	return t.move(from, Hosts{Told: host, Home: host})
}

// ForTokens lists the peer addresses that a machine which is to join can try, best first.
func (t *Tracker) ForTokens() []string {
	list := []string{t.Presence().PeerAddress}
	if t.guessing() {
		for _, host := range address.Here().Hosts() {
			if other := t.PresenceAt(host).PeerAddress; other != list[0] {
				list = append(list, other)
			}
		}
	}
	return list
}
