package advertise

import (
	"slices"
	"time"

	"github.com/bricklayer-storage/bricklayer/internal/address"
)

// Reach says which of the peers that answer can connect to this one at some host.
type Reach int

// The outcomes, from worst to best. Unknown means that no peer answered, and Itself
// that none can be expected to, and this one reaches itself there.
const (
	Unknown Reach = iota
	None
	Some
	Itself
	All
)

// Hosts is what a peer remembers of where it is.
type Hosts struct {
	// Told is the host that the other peers are given.
	Told string
	// Home is the one that it goes back to when they reach it there. It is empty
	// while Told is a guess that no other peer has borne out.
	Home string
}

// Situation is all that a peer with no Fixed host decides by, but for the others' answers.
type Situation struct {
	Hosts
	Machine address.Machine
	// Lone is set if there is no other peer to ask, and Untried if the only others are still joining.
	Lone, Untried bool
	// Unreached is how long the others have been found not to reach Told.
	Unreached time.Duration
	// Grace is how long they must not, before the peer tries another network.
	Grace time.Duration
}

// Next returns where the peer is to be, and whether nobody reaches it there. It calls
// reach only where the answer matters: never for a peer that is at home, on an address of its machine.
func (s Situation) Next(ask func(host string) Reach) (_ Hosts, unreached bool) {
	reach := func(host string) Reach {
		if s.Lone && !address.IsName(host) {
			return s.ownReach(host)
		}
		return ask(host)
	}
	for _, host := range s.waysHome() {
		// A name can be a loopback address, and work for nobody else.
		if found := reach(host); found == All || (found == Itself && (s.Lone || s.Machine.Has(host))) {
			return Hosts{Told: host, Home: s.Home}, false
		}
	}
	// A link or a firewall that fails is no reason to leave a network.
	nowhere, has := address.IsLoopback(s.Told), s.Machine.Has(s.Told)
	if has && !nowhere && !s.Untried && s.Home != "" {
		return s.Hosts, false
	}
	switch found := reach(s.Told); {
	case found == All && s.Home == "":
		return Hosts{Told: s.Told, Home: s.Told}, false
	case found != None:
		return s.Hosts, found == Unknown && s.Unreached > 0
	case s.Unreached == 0:
		return s.Hosts, true // One look that failed is no evidence.
	}
	for _, host := range s.candidates() {
		if host != s.Told && reach(host) >= Itself {
			return Hosts{Told: host, Home: s.homeAfter(host)}, false
		}
	}
	return s.Hosts, true
}

// waysHome lists where a peer that has moved would rather be: at home, or else in that subnet.
func (s Situation) waysHome() []string {
	if s.Home == "" || s.Home == s.Told {
		return nil
	}
	beside := s.Machine.Beside(s.Home).Hosts()
	if s.Machine.Has(s.Home) || slices.Contains(beside, s.Told) {
		beside = nil
	}
	return append([]string{s.Home}, beside...)
}

// homeAfter is the Home of a peer that moves to a host.
func (s Situation) homeAfter(host string) string {
	switch {
	case address.IsLoopback(s.Told):
		return s.Home
	case s.Machine.Has(s.Told):
		return host // It leaves a wrong guess.
	case s.Home != "" && slices.Contains(s.Machine.Beside(s.Told).Hosts(), host):
		return s.Home
	}
	return s.Told
}

func (s Situation) candidates() []string {
	hosts := s.Machine.Beside(s.Told).Hosts()
	if (s.Lone && !address.IsName(s.Told)) || s.Untried || address.IsLoopback(s.Told) || s.Unreached >= s.Grace {
		hosts = append(hosts, s.Machine.Hosts()...)
		if s.Lone && len(hosts) == 0 {
			return []string{loopback} // Its own mounts still need its bricks.
		}
	}
	return hosts
}

// ownReach takes the place of the others' answers in a pool of one.
func (s Situation) ownReach(ip string) Reach {
	if address.IsLoopback(ip) && len(s.Machine.Hosts()) > 0 {
		return None
	}
	if address.IsLoopback(ip) || s.Machine.Has(ip) {
		return Itself
	}
	return None
}
