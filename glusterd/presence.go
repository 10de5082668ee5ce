package glusterd

import (
	"net"
	"net/netip"
	"os"
	"slices"

	"github.com/bricklayer-storage/bricklayer/internal/version"
	"github.com/bricklayer-storage/bricklayer/state"
)

// presence is how the pool finds this peer. reached is the host by which the
// pool first called it, or empty.
func presence(cfg config, reached string) (state.Presence, error) {
	name, err := os.Hostname()
	if err != nil {
		return state.Presence{}, err
	}
	host := advertisedHost(cfg, reached, machineAddresses())
	p := state.Presence{
		Name:          name,
		Version:       version.String(),
		PeerAddress:   cfg.peer.Or(host).String(),
		ClientAddress: cfg.client.Or(host).String(),
		BrickRoot:     cfg.brickRoot(),
	}
	if cfg.external == nil {
		p.EtcdPeerAddress, p.EtcdClientAddress = cfg.etcdPeer.Or(host).String(), cfg.etcdClient.Or(host).String()
	}
	return p, nil
}

// advertisedHost chooses the host for the addresses that name none. The one
// that the pool reached is known to work, unless the machine no longer has it.
func advertisedHost(cfg config, reached string, machine []netip.Addr) string {
	if !cfg.peer.Wildcard() {
		return cfg.peer.Host
	}
	if ip, err := netip.ParseAddr(reached); reached != "" && (err != nil || slices.Contains(machine, ip)) {
		return reached
	}
	if ip, err := netip.ParseAddr(cfg.client.Host); !cfg.client.Wildcard() && (err != nil || !ip.IsLoopback()) {
		return cfg.client.Host
	}
	for _, family := range []func(netip.Addr) bool{netip.Addr.Is4, netip.Addr.Is6} {
		for _, ip := range machine {
			if family(ip) && ip.IsGlobalUnicast() {
				return ip.String()
			}
		}
	}
	return "127.0.0.1"
}

// machineAddresses lists the addresses of the interfaces that are up.
func machineAddresses() []netip.Addr {
	var ips []netip.Addr
	// A machine that cannot list them is treated as one that has none.
	interfaces, _ := net.Interfaces()
	for _, iface := range interfaces {
		addresses, _ := iface.Addrs()
		for _, a := range addresses {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil && iface.Flags&net.FlagUp != 0 {
				ips = append(ips, prefix.Addr())
			}
		}
	}
	return ips
}
