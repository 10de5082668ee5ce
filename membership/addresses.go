package membership

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/bricklayer-storage/bricklayer/internal/address"
	"github.com/bricklayer-storage/bricklayer/membership/advertise"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/state"
)

const (
	// addressPoll spaces the looks at an address that works, and lostPoll those at one that may not.
	addressPoll = 10 * time.Second
	lostPoll    = 500 * time.Millisecond
)

// addresses is where this peer tells the others, and the clients, to find it.
type addresses struct {
	node *Node

	mu    sync.Mutex
	hosts advertise.Hosts
	// six is told to clients in place of a name that has only IPv6 addresses.
	six string
}

// newAddresses begins where the pool last had this peer, whatever the machine has now.
func newAddresses(n *Node) *addresses {
	id, settings, machine := n.cfg.Identity.Get(), n.cfg.Addresses, address.Here()
	told := cmp.Or(address.HostOf(id.Contacts[n.self]), id.Host)
	// A recovery may be on another machine, and have no peer left to ask.
	if told == "" || (id.Founding && !address.IsName(told) && !machine.Has(told)) {
		told = settings.Guess(machine)
	}
	a := &addresses{node: n, hosts: advertise.Hosts{Told: cmp.Or(settings.Fixed(), told), Home: id.Host}}
	recorded, _ := n.store.Snapshot().Peer(n.self)
	if ip, _ := netip.ParseAddr(recorded.Host()); ip.Is6() {
		a.six = ip.String()
	}
	return a
}

// Presence is what this peer says of itself. Its addresses may change while it runs.
func (n *Node) Presence() state.Presence {
	hosts, six := n.addresses.get()
	p := n.presenceAt(hosts.Told)
	if six != "" && address.IsName(p.Host()) {
		p.ClientAddress = address.Address{Host: six, Port: n.cfg.Addresses.ToClients.Port}.String()
	}
	return p
}

// presenceAt says how the pool would find this peer, had it reached it at a host.
func (n *Node) presenceAt(host string) state.Presence {
	p := n.cfg.Addresses.Presence(host)
	p.Name, p.Version, p.BrickRoot = n.cfg.Name, n.cfg.Version, n.cfg.BrickRoot
	return p
}

func (a *addresses) get() (_ advertise.Hosts, six string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.hosts, a.six
}

// move has the peer tell another host, unless it has moved since it was at from.
func (a *addresses) move(from, to advertise.Hosts) error {
	n := a.node
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.hosts != from || from == to {
		return nil
	}
	err := n.cfg.Identity.Update(func(id *identity.Identity) {
		if id.Host, id.Contacts = to.Home, maps.Clone(id.Contacts); id.Contacts != nil {
			id.Contacts[n.self] = n.presenceAt(to.Told).PeerAddress
		}
	})
	if err == nil {
		if a.hosts = to; to.Told != from.Told {
			n.log.WithField("from", from.Told).WithField("to", to.Told).Info("this peer is now at another address")
		}
	}
	return err
}

// guessing reports whether no setting and no other peer vouches for this peer's host.
func (a *addresses) guessing() bool {
	return a.node.cfg.Addresses.Fixed() == "" && len(a.node.store.Snapshot().Peers()) <= 1
}

// joinNetwork puts a first peer on the network by which it adds the second. With
// volumes it stays where their clients have it, as long as that works.
func (a *addresses) joinNetwork(host string) error {
	n := a.node
	if !a.guessing() || !n.cfg.Addresses.Client.Wildcard() || address.IsLoopback(host) || len(n.store.Snapshot().Volumes()) > 0 {
		return nil
	}
	from, _ := a.get()
	return a.move(from, advertise.Hosts{Told: host, Home: host})
}

// forTokens lists the peer addresses that a machine which is to join can try.
func (a *addresses) forTokens() []string {
	list := []string{a.node.Presence().PeerAddress}
	if a.guessing() {
		for _, host := range address.Here().Hosts() {
			if other := a.node.presenceAt(host).PeerAddress; other != list[0] {
				list = append(list, other)
			}
		}
	}
	return list[:min(len(list), tokenAddresses)]
}

// keep follows the machine's addresses and the peer's name.
func (a *addresses) keep(ctx context.Context) error {
	n := a.node
	trouble := complaint{log: n.log}
	var (
		unreachedSince time.Time
		last           look
	)
	return n.each(ctx, func() (time.Duration, bool) {
		s := a.situation(unreachedSince)
		now := look{Situation: s, heard: n.hearsAnother(), at: time.Now()}
		if now.repeats(last) {
			return now.poll(), false
		}
		last = now
		before := n.Presence()
		// A copy can have started while the peer itself was down.
		if !s.Machine.Has(s.Told) {
			if err := n.checkDuplicate(ctx, before.PeerAddress); err != nil {
				n.end(err)
				return 0, true
			}
		}
		if n.cfg.Addresses.Fixed() == "" {
			next, unreached := s.Next(func(host string) advertise.Reach { return n.reach(ctx, n.presenceAt(host).PeerAddress) })
			trouble.note(ctx, "save this peer's address", a.move(s.Hosts, next))
			if !unreached {
				unreachedSince = time.Time{}
			} else if unreachedSince.IsZero() {
				unreachedSince = time.Now()
			}
		}
		a.followName(ctx)
		if n.Presence() != before {
			n.mesh.Announce()
		}
		return look{Situation: a.situation(unreachedSince)}.poll(), false
	})
}

// look is what one pass of keep began with.
type look struct {
	advertise.Situation
	// heard is set if another peer answers.
	heard bool
	at    time.Time
}

func (l look) poll() time.Duration {
	if l.Unreached > 0 || (address.IsLoopback(l.Told) && l.Told != l.Home) {
		return lostPoll
	}
	return addressPoll
}

// repeats reports whether a look comes too soon after one of the same. News of any peer
// wakes every peer, and each would otherwise have others connect to it.
func (l look) repeats(last look) bool {
	return l.Hosts == last.Hosts && l.Lone == last.Lone && l.Untried == last.Untried && l.heard == last.heard &&
		slices.Equal(l.Machine, last.Machine) && l.at.Truncate(l.poll()).Equal(last.at.Truncate(l.poll()))
}

func (n *Node) hearsAnother() bool {
	for id, seen := range n.mesh.Statuses() {
		if id != n.self && seen.Reachable {
			return true
		}
	}
	return false
}

func (a *addresses) situation(unreachedSince time.Time) advertise.Situation {
	n := a.node
	snap := n.store.Snapshot()
	s := advertise.Situation{Machine: address.Here(), Grace: n.cfg.Timing.UnknownGrace}
	s.Hosts, _ = a.get()
	// The probes also know the peers of a pool whose store this one has yet to reach.
	s.Lone = len(n.mesh.Statuses()) <= 1
	s.Untried = len(snap.Peers()) == 1 && len(snap.Joiners()) > 0
	if !unreachedSince.IsZero() {
		s.Unreached = time.Since(unreachedSince)
	}
	return s
}

// followName looks up the name, if any, that clients would be told.
func (a *addresses) followName(ctx context.Context) {
	hosts, six := a.get()
	name := a.node.presenceAt(hosts.Told).Host()
	if !address.IsName(name) {
		return
	}
	resolved, err := address.Lookup(ctx, name)
	// On Debian a machine's own name is a loopback address, to itself alone.
	if err == nil && slices.ContainsFunc(resolved, netip.Addr.IsLoopback) {
		resolved = a.node.lookupElsewhere(ctx, name)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.six = advertise.IPv6For(resolved, six)
}
