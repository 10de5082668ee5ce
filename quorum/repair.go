package quorum

import "slices"

// Rebuildable reports whether the members, those named aside, that are up and
// not behind hold all the group's data.
func (g Group) Rebuildable(ids ...string) bool {
	return g.WholeWithout(ids...) >= max(g.Rule.AtLeast, 1)
}

// CouldActAlone reports whether the named members are a quorum. If so, they
// may have taken changes of which the others know nothing.
func (g Group) CouldActAlone(ids ...string) bool {
	return g.enough(func(m Member) bool { return slices.Contains(ids, m.ID) })
}

// Outage reports whether more than a third of a pool's peers are away. The
// cause is then more likely one that they share, and that will pass.
func Outage(away, peers int) bool { return 3*away > peers }
