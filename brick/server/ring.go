package server

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
)

const (
	// spareLaps is how many more rounds of the pool each fetch gives a mount.
	spareLaps = 2
	// maxRing bounds the servers of one round.
	maxRing = 16
)

// serverRing lists where a mount should turn for volfiles: the other peers,
// online ones first, and then this one. A mount that runs out of servers keeps
// trying the last, so that place goes to the one known to have worked for it.
func serverRing(peers []state.Peer, self uuid.UUID, own string, online func(uuid.UUID) bool) []string {
	var up, down []string
	for _, p := range peers {
		switch {
		case p.ID == self || p.Leaving:
		case online(p.ID):
			up = append(up, p.ClientAddress)
		default:
			down = append(down, p.ClientAddress)
		}
	}
	others := slices.Concat(up, down)
	return append(others[:min(len(others), maxRing-1)], own)
}

// serverLaps repeats a ring under spellings that the mount has not seen.
//
// A mount goes through its list once and never back, and adds to it only the
// entries whose text is new. Given the same list each time, it would be tied
// to the last peer for good after one round of restarts.
func serverLaps(ring []string, firstLap uint32) []string {
	servers := slices.Clone(ring)
	for lap := range uint32(spareLaps) {
		for _, server := range ring {
			servers = append(servers, respell(server, firstLap+lap))
		}
	}
	return servers
}

// respell writes the host of an address in the nth of the ways that resolve
// alike: an IPv4 address in octal with leading zeros, as POSIX allows, and a
// name or an IPv6 address with other letters in upper case.
func respell(address string, n uint32) string {
	if ap, err := netip.ParseAddrPort(address); err == nil && ap.Addr().Is4() {
		const paddings = 6
		var parts []string
		for _, octet := range ap.Addr().As4() {
			parts = append(parts, fmt.Sprintf("%s%o", strings.Repeat("0", 1+int(n%paddings)), octet))
			n /= paddings
		}
		return fmt.Sprintf("%s:%d", strings.Join(parts, "."), ap.Port())
	}
	if strings.Contains(address, "%") {
		return address // The name of an interface has one spelling.
	}
	text := []byte(strings.ToLower(address))
	for i, c := range text {
		if 'a' <= c && c <= 'z' {
			text[i] -= byte(n&1) * ('a' - 'A')
			n >>= 1
		}
	}
	return string(text)
}
