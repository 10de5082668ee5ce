// Package advertise decides at which addresses a peer tells the other peers, and
// the clients, to find it. Neither need be one that it binds.
package advertise

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/bricklayer-storage/bricklayer/internal/address"
	"github.com/bricklayer-storage/bricklayer/state"
)

// loopback is the host of a machine that has no other.
const loopback = "127.0.0.1"

// Settings is the addresses that the operator gave.
type Settings struct {
	// These are bound. The etcd ones are zero with an external etcd.
	Peer, Client, EtcdPeer, EtcdClient address.Address
	// These are only told. Each has the port of the one that is bound, unless it was given another.
	ToPeers, ToClients address.Address
}

// Fixed is the host that the settings give the other peers. If it is empty, the peer finds one.
func (s Settings) Fixed() string {
	if told := s.ToPeers.Or(s.Peer.Host); !told.Wildcard() {
		return told.Host
	}
	return ""
}

// Guess is the host of a peer that nobody has reached yet.
func (s Settings) Guess(machine address.Machine) string {
	if !s.Client.Wildcard() && !address.IsLoopback(s.Client.Host) {
		return s.Client.Host
	}
	return append(machine.Hosts(), loopback)[0]
}

// Presence has the addresses of a peer that the others reach at a host, unless one is Fixed.
func (s Settings) Presence(host string) state.Presence {
	host = cmp.Or(s.Fixed(), host)
	etcd := func(bound address.Address) string {
		if bound.Host == s.Peer.Host {
			bound.Host = host
		}
		return bound.Or(host).String()
	}
	p := state.Presence{
		PeerAddress:   s.ToPeers.Or(host).String(),
		ClientAddress: s.ToClients.Or(s.Client.Host).Or(host).String(),
	}
	if s.EtcdPeer.Port != 0 {
		p.EtcdPeerAddress, p.EtcdClientAddress = etcd(s.EtcdPeer), etcd(s.EtcdClient)
	}
	return p
}

// IPv6For returns the address that clients are told in place of a name, or "" if the
// name will do. GlusterFS looks a name up in one family, and takes that for IPv4.
// last is the answer so far, which stands while nothing is known of the name.
func IPv6For(resolved []netip.Addr, last string) string {
	resolved = slices.DeleteFunc(slices.Clone(resolved), func(ip netip.Addr) bool { return !ip.IsGlobalUnicast() })
	switch {
	case slices.ContainsFunc(resolved, netip.Addr.Is4):
		return ""
	case len(resolved) == 0 || slices.ContainsFunc(resolved, func(ip netip.Addr) bool { return ip.String() == last }):
		return last
	}
	return resolved[0].String()
}
