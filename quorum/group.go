// Package quorum is the one health engine. It judges any group of members
// under a rule: the voters of the store are one such group, and every
// subvolume is another. No other package counts a majority.
//
// Everything here is a pure function of observations and a time.
package quorum

import "slices"

// Rule says how many members a group needs: a majority, and at least
// AtLeast. The zero Rule is a plain majority, which for one or two members
// is all of them. A group that needs k of its members to read its data has
// AtLeast k.
type Rule struct {
	AtLeast int
	// FirstBreaksTie lets exactly half of the members do, if the first is among
	// them. It is what AFR, GlusterFS's replication, calls "auto" quorum.
	FirstBreaksTie bool
}

// Needed is the number of members, of n, that are enough whichever they are.
func (r Rule) Needed(n int) int { return max(n/2+1, r.AtLeast) }

// Fewest is the number of members, of n, that are enough if the first is among them.
func (r Rule) Fewest(n int) int {
	if r.FirstBreaksTie {
		return max((n+1)/2, r.AtLeast)
	}
	return r.Needed(n)
}

// Met reports whether so many members, of n, are enough.
func (r Rule) Met(members, n int, withFirst bool) bool {
	if withFirst {
		return members >= r.Fewest(n)
	}
	return members >= r.Needed(n)
}

// Member is one member of a group.
type Member struct {
	ID string
	// Up is set if the member serves now.
	Up bool
	// Behind is set if the member lacks some of the group's data. It counts
	// towards quorum, but nobody may be stopped on the strength of it.
	Behind bool
	// Joining is set for a member that is being added and is not up. The rule
	// applies to the group as it is without that member.
	Joining bool
}

// Group is a set of members that works while its rule is met.
type Group struct {
	Rule    Rule
	Members []Member
}

// Needed is the number of members that are enough whichever they are.
func (g Group) Needed() int { return g.Rule.Needed(g.size()) }

func (g Group) size() int {
	return count(g.Members, func(m Member) bool { return !m.Joining })
}

// enough reports whether the members that match meet the rule.
func (g Group) enough(match func(Member) bool) bool {
	withFirst := len(g.Members) > 0 && match(g.Members[0])
	return g.Rule.Met(count(g.Members, match), g.size(), withFirst)
}

// Up is the number of members that are up.
func (g Group) Up() int {
	return count(g.Members, func(m Member) bool { return m.Up })
}

// Quorate reports whether enough members are up.
func (g Group) Quorate() bool {
	return g.enough(func(m Member) bool { return m.Up })
}

// Tolerance is the number of further members that the group can lose.
func (g Group) Tolerance() int { return max(0, g.Up()-g.Needed()) }

// WholeWithout is the number of members, those named aside, that are up and
// not behind.
func (g Group) WholeWithout(ids ...string) int {
	return count(g.Members, func(m Member) bool {
		return m.Up && !m.Behind && !slices.Contains(ids, m.ID)
	})
}

// MayStop reports whether stopping the named members does no harm: either
// none of them is up, or enough whole members stay.
func (g Group) MayStop(ids ...string) bool {
	serving := slices.ContainsFunc(g.Members, func(m Member) bool {
		return m.Up && slices.Contains(ids, m.ID)
	})
	return !serving || g.WholeWithout(ids...) >= g.Needed()
}

// Health is how well a group is, from best to worst.
type Health int

// The degrees of health. The health of several groups is their maximum.
const (
	// Healthy means that every member is up and none is behind.
	Healthy Health = iota
	// Healing means that every member is up, and some are behind.
	Healing
	// Degraded means that members are down, and the group is quorate.
	Degraded
	// Unavailable means that the group is not quorate.
	Unavailable
)

// Health judges the group.
func (g Group) Health() Health {
	switch {
	case !g.Quorate():
		return Unavailable
	case g.Up() < len(g.Members):
		return Degraded
	case g.WholeWithout() < len(g.Members):
		return Healing
	}
	return Healthy
}

func count[T any](items []T, match func(T) bool) int {
	n := 0
	for _, item := range items {
		if match(item) {
			n++
		}
	}
	return n
}
