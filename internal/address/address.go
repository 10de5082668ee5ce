// Package address reads network addresses as people type them.
package address

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// The daemon's default ports.
const (
	ClientPort     = 24007
	PeerPort       = 24008
	EtcdClientPort = 2379
	EtcdPeerPort   = 2380
)

var hostName = regexp.MustCompile(`^[a-z0-9_]([a-z0-9_.-]{0,251}[a-z0-9])?$`)

// Address is a host and a port. The host is an IP address, a name in lower
// case, or empty.
type Address struct {
	Host string
	Port uint16
}

// Parse reads HOST, HOST:PORT or :PORT, with or without a URL's scheme and
// final slash. An IPv6 address needs brackets only before a port.
func Parse(text string, defaultPort uint16) (Address, error) {
	rest := strings.ToLower(strings.TrimSpace(text))
	for _, scheme := range []string{"http://", "https://"} {
		rest = strings.TrimPrefix(rest, scheme)
	}
	rest = strings.TrimSuffix(rest, "/")

	a := Address{Host: strings.TrimSuffix(strings.TrimPrefix(rest, "["), "]"), Port: defaultPort}
	if host, port, err := net.SplitHostPort(rest); err == nil {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return a, fmt.Errorf("%q has the port %q; it must be a number from 1 to 65535", text, port)
		}
		a = Address{Host: host, Port: uint16(number)}
	}
	if ip, err := netip.ParseAddr(a.Host); err == nil && ip.Zone() == "" {
		a.Host = ip.Unmap().String()
	} else if a.Host != "" && !hostName.MatchString(a.Host) {
		return a, fmt.Errorf("%q is not an address; give HOST or HOST:PORT", text)
	}
	return a, nil
}

// Wildcard reports whether the address stands for every one of a machine.
func (a Address) Wildcard() bool { return a.Host == "" || a.Host == "0.0.0.0" || a.Host == "::" }

// Or fills in the host of a wildcard address.
func (a Address) Or(host string) Address {
	if a.Wildcard() {
		a.Host = host
	}
	return a
}

func (a Address) String() string { return net.JoinHostPort(a.Host, strconv.Itoa(int(a.Port))) }
