package quorum

import (
	"cmp"
	"slices"
)

// Seat is one member of a replicated store.
type Seat struct {
	// ID is that of the peer that holds the seat.
	ID string
	// Name is for messages, and may be empty.
	Name string
	Zone string
	// Verdict comes from heartbeats, and says how long trouble has lasted.
	Verdict
	// Healthy comes from a probe made for this very decision. No change rests
	// on a member without it, because a heartbeat outlives its sender.
	Healthy bool
	// Learner is set for a member that copies the store and does not vote.
	Learner bool
	Leader  bool
	// Leaving is set if an operator asked for the peer's removal.
	Leaving bool
	// Draining is set if the seat should go to another peer, if there is one.
	Draining bool
	// Stray is set for a member that belongs to no peer.
	Stray bool
	// DataLost is set if the peer says that its copy of the store is gone or
	// damaged. That member can never come back, though its peer can.
	DataLost bool
	// Moved is set if the store has an old address for the member.
	Moved bool
}

// Spare is a peer that could take a seat: it has just answered a probe, holds
// no seat and is not leaving.
type Spare struct {
	ID   string
	Zone string
	// Draining is set if the peer should be the last to be chosen.
	Draining bool
}

// Cluster is all that is known of a store's members at one moment.
type Cluster struct {
	// Desired is the wanted number of voters: 1, 3 or 5.
	Desired int
	Seats   []Seat
	Spares  []Spare
	// Vacated lists the peers that have a record of a seat, and no seat.
	Vacated []string
	// Answers is set if a read through the store's leader has just worked.
	Answers bool
}

// Voters presents the voting seats as a group whose healthy members are up.
func (c Cluster) Voters() Group {
	var g Group
	for _, s := range c.voters() {
		g.Members = append(g.Members, Member{ID: s.ID, Up: s.Healthy})
	}
	return g
}

// Missing names the voters that are not healthy, in alphabetical order.
func (c Cluster) Missing() []string {
	var names []string
	for _, s := range c.voters() {
		if !s.Healthy {
			names = append(names, cmp.Or(s.Name, s.ID))
		}
	}
	slices.Sort(names)
	return names
}

// Tolerance is the number of further voters that the store can lose.
func (c Cluster) Tolerance() int {
	if !c.Answers {
		return 0
	}
	return c.Voters().Tolerance()
}

// DesiredVoters gives the wanted number of voters for a pool of so many peers.
// Two voters are worse than one, so a pool keeps one until its third peer. The
// number never falls by itself, and an operator's choice stands.
func DesiredVoters(current int, chosen bool, peers int) int {
	if !chosen && peers >= 3 {
		return max(current, 3)
	}
	return current
}

// ValidVoters reports whether a store may be asked to have so many voters.
func ValidVoters(n int) bool { return n == 1 || n == 3 || n == 5 }

func (c Cluster) voters() []Seat   { return c.where(func(s Seat) bool { return !s.Learner }) }
func (c Cluster) learners() []Seat { return c.where(func(s Seat) bool { return s.Learner }) }

func (c Cluster) where(match func(Seat) bool) []Seat {
	return slices.DeleteFunc(slices.Clone(c.Seats), func(s Seat) bool { return !match(s) })
}

// unwanted reports whether the seat must go whatever the size of the cluster.
func (s Seat) unwanted() bool { return s.Leaving || s.Stray || s.DataLost }

// crowd is the number of other wanted seats in a peer's zone. A peer with no
// zone is a zone of its own.
func (c Cluster) crowd(id, zone string) int {
	if zone == "" {
		return 0
	}
	return count(c.Seats, func(s Seat) bool { return s.ID != id && s.Zone == zone && !s.unwanted() })
}
