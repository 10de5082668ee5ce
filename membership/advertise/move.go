package advertise

import (
	"time"

	"github.com/bricklayer-storage/bricklayer/internal/address"
)

// Reach says which of the peers that answer can connect to this one at some host.
type Reach int

// The outcomes. Unknown means that no peer answered.
const (
	Unknown Reach = iota
	None
	Some
	All
)

// Hosts is what a peer remembers of where it is.
type Hosts struct {
	// Told is the host that the other peers are given.
	Told string
	// Home is the one that it goes back to when they reach it there. It may be empty.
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
// reach only where the answer matters, which for most peers is never.
func (s Situation) Next(reach func(host string) Reach) (_ Hosts, unreached bool) {
	if s.Lone {
		reach = s.ownReach
	}
	if s.Home != "" && s.Home != s.Told && reach(s.Home) == All {
		return Hosts{Told: s.Home, Home: s.Home}, false
	}
	// A link or a firewall that fails is no reason to leave a network.
	nowhere := address.IsLoopback(s.Told)
	if s.Machine.Has(s.Told) && !nowhere && !s.Untried {
		return s.Hosts, false
	}
	if found := reach(s.Told); found != None {
		return s.Hosts, found == Unknown && s.Unreached > 0
	}
	if s.Unreached == 0 {
		return s.Hosts, true // One look that failed is no evidence.
	}
	for _, host := range s.candidates() {
		if host == s.Told || reach(host) != All {
			continue
		}
		if nowhere {
			return Hosts{Told: host, Home: s.Home}, false
		}
		return Hosts{Told: host, Home: s.Told}, false
	}
	return s.Hosts, true
}

func (s Situation) candidates() []string {
	hosts := s.Machine.Beside(s.Told).Hosts()
	if s.Lone || s.Untried || address.IsLoopback(s.Told) || s.Unreached >= s.Grace {
		hosts = append(hosts, s.Machine.Hosts()...)
	}
	if s.Lone && len(hosts) == 0 {
		return []string{loopback} // Its own mounts still need its bricks.
	}
	return hosts
}

// ownReach takes the place of the others' answers in a pool of one.
func (s Situation) ownReach(host string) Reach {
	if address.IsLoopback(host) && len(s.Machine.Hosts()) > 0 {
		return None
	}
	if address.IsName(host) || address.IsLoopback(host) || s.Machine.Has(host) {
		return All
	}
	return None
}
