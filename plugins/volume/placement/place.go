package placement

import (
	"slices"
)

// class tells the two sorts of slot apart. The bricks of a class are of one size.
type class int

const (
	// required slots make up a subvolume's quorum, and must be on online peers.
	required class = iota
	// deferrable slots are the rest, and may be deferred.
	deferrable
	classes
)

// bin is a device that may take bricks.
type bin struct {
	zone   int
	online bool
	// free includes releasing, which dropped bricks may still take up.
	free, releasing uint64
	bricks          int
	// claim is what one brick of each class takes. It is never 0.
	claim [classes]uint64
}

// problem asks for like subvolumes, each with its bricks in distinct zones. It
// knows nothing of volumes: bricks to go beside others are one subvolume of
// their own, with the bins of the others' zones left out.
type problem struct {
	subvols int
	// slots is the number of each class in a subvolume.
	slots [classes]int
	zones int
	bins  []bin
}

// assignment holds the bin of each slot of each subvolume, required slots first.
type assignment [][]int

// place returns nil only if no placement exists. It would rather use space
// that awaits release than defer a brick, and does neither if it need not.
func (p problem) place() assignment {
	ready := p
	ready.bins = slices.Clone(p.bins)
	for i := range ready.bins {
		b := &ready.bins[i]
		b.free, b.releasing = b.free-min(b.free, b.releasing), 0
	}
	first := ready.spread()
	if first != nil && p.deferred(first) == p.unavoidable() {
		return first
	}
	exact := p.solve()
	if exact == nil {
		return nil
	}
	// The exact answer defers the least, but pays no heed to balance.
	for _, try := range []func() assignment{func() assignment { return first }, ready.solve, p.spread} {
		if found := try(); found != nil && p.deferred(found) <= p.deferred(exact) {
			return found
		}
	}
	return exact
}

// unavoidable is the number of bricks that must be deferred for want of online
// zones, however much space those have.
func (p problem) unavoidable() int {
	online := make([]bool, p.zones)
	short := p.slots[required] + p.slots[deferrable]
	for _, b := range p.bins {
		if b.online && !online[b.zone] {
			online[b.zone] = true
			short--
		}
	}
	return p.subvols * max(short, 0)
}

func (p problem) deferred(placed assignment) int {
	n := 0
	for _, row := range placed {
		for _, i := range row {
			if !p.bins[i].online {
				n++
			}
		}
	}
	return n
}

// spread gives each slot in turn the best bin left. Where space is tight it
// can fail, with nil, although a placement exists.
func (p problem) spread() assignment {
	bins := slices.Clone(p.bins)
	uses := make([]int, p.zones)
	taken := make([]bool, p.zones)
	placed := make(assignment, p.subvols)
	for row := range placed {
		clear(taken)
		for c := range classes {
			for range p.slots[c] {
				best := bestBin(bins, c, taken, uses)
				if best < 0 {
					return nil
				}
				b := &bins[best]
				b.free -= b.claim[c]
				b.bricks++
				taken[b.zone] = true
				uses[b.zone]++
				placed[row] = append(placed[row], best)
			}
		}
	}
	return placed
}

// bestBin prefers, in this order: an online peer, space that needs no release,
// the zone that the volume uses least, and the most free space for each brick.
// It returns -1 if no bin will do.
func bestBin(bins []bin, c class, taken []bool, uses []int) int {
	ready := func(b *bin) bool { return b.free-b.claim[c] >= b.releasing }
	better := func(a, b *bin) bool {
		switch {
		case a.online != b.online:
			return a.online
		case ready(a) != ready(b):
			return ready(a)
		case uses[a.zone] != uses[b.zone]:
			return uses[a.zone] < uses[b.zone]
		}
		return a.free/uint64(a.bricks+1) > b.free/uint64(b.bricks+1)
	}
	best := -1
	for i := range bins {
		b := &bins[i]
		if taken[b.zone] || b.claim[c] > b.free || (c == required && !b.online) {
			continue
		}
		if best < 0 || better(b, &bins[best]) {
			best = i
		}
	}
	return best
}
