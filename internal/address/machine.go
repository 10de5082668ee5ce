package address

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"time"
)

// lookupTimeout bounds the wait for a name server.
const lookupTimeout = 3 * time.Second

// Machine is the addresses that a machine has, with their networks.
type Machine []netip.Prefix

// Here lists the addresses of this machine's interfaces that are up, those with a link first.
func Here() Machine {
	var linked, others Machine
	// A machine that cannot list them is treated as one that has none.
	interfaces, _ := net.Interfaces()
	for _, iface := range interfaces {
		addresses, _ := iface.Addrs()
		for _, a := range addresses {
			switch prefix, err := netip.ParsePrefix(a.String()); {
			case err != nil || iface.Flags&net.FlagUp == 0:
			case iface.Flags&net.FlagRunning != 0:
				linked = append(linked, prefix)
			default:
				others = append(others, prefix)
			}
		}
	}
	return append(linked, others...)
}

// Has reports whether a host is one of the machine's addresses. No name is.
func (m Machine) Has(host string) bool {
	return slices.ContainsFunc(m, func(p netip.Prefix) bool { return p.Addr().String() == host })
}

// Beside is the part of the machine that is on a host's network.
func (m Machine) Beside(host string) Machine {
	ip, _ := netip.ParseAddr(host)
	return slices.DeleteFunc(slices.Clone(m), func(p netip.Prefix) bool { return !p.Contains(ip) })
}

// Hosts lists the addresses that another machine might reach, IPv4 before IPv6.
func (m Machine) Hosts() []string {
	var hosts []string
	for _, family := range []func(netip.Addr) bool{netip.Addr.Is4, netip.Addr.Is6} {
		for _, p := range m {
			if family(p.Addr()) && p.Addr().IsGlobalUnicast() {
				hosts = append(hosts, p.Addr().String())
			}
		}
	}
	return hosts
}

// IsName reports whether a host is a name, and no IP address.
func IsName(host string) bool {
	_, err := netip.ParseAddr(host)
	return err != nil
}

// IsLoopback reports whether a host is a loopback address. No name is.
func IsLoopback(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback()
}

// HostOf is the host of HOST:PORT, or empty.
func HostOf(address string) string {
	host, _, _ := net.SplitHostPort(address)
	return host
}

// Lookup returns all of a name's addresses. It fails if those of either family are unknown.
func Lookup(ctx context.Context, name string) ([]netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	ips, err := (&net.Resolver{StrictErrors: true}).LookupNetIP(ctx, "ip", name)
	for i, ip := range ips {
		ips[i] = ip.Unmap()
	}
	return ips, err
}
