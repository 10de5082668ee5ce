package placement

import "slices"

// solve finds a placement whenever one exists, and one that defers nothing
// whenever that exists. Otherwise it returns nil.
//
// Bricks can be dealt out to the subvolumes exactly when no zone has more of
// them than there are subvolumes (see deal). So it is enough to choose how
// many of each class go in each bin: to share out the required bricks so that they
// leave the most room for deferrable ones, first within each zone, then among zones.
func (p problem) solve() assignment {
	zones := make([]zone, p.zones)
	for i, b := range p.bins {
		z := &zones[b.zone]
		if b.online {
			z.online = append(z.online, i)
			z.rooms = append(z.rooms, p.roomIn(b))
		} else {
			z.offlineRoom += p.fits(b.free, b.claim[deferrable])
		}
	}
	for i := range zones {
		zones[i].shares = shareOut(zones[i].rooms, p.subvols)
	}
	// Room on online peers is sought first. Only if that strands a brick is
	// room on offline peers given the same worth.
	for _, anyRoom := range []bool{false, true} {
		worths := make([][]int, len(zones))
		for i, z := range zones {
			for counts, room := range z.shares.best {
				if anyRoom {
					room += z.offlineRoom
				}
				worths[i] = append(worths[i], min(room, p.subvols-counts))
			}
		}
		wanted := p.subvols * p.slots[required]
		among := shareOut(worths, wanted)
		if len(among.best) <= wanted {
			return nil
		}
		if bricks := p.fill(zones, among.split(wanted)); bricks != nil {
			return p.deal(bricks)
		}
	}
	return nil
}

// zone holds the bins of one zone.
type zone struct {
	online []int
	// rooms has the result of roomIn for each online bin.
	rooms  [][]int
	shares sharing
	// offlineRoom is the number of deferrable bricks that the offline bins hold.
	offlineRoom int
}

// fits is the number of bricks that free holds, up to all that a zone may have.
func (p problem) fits(free, claim uint64) int { return int(min(free/claim, uint64(p.subvols))) }

// roomIn lists, for each number of required bricks that a bin holds, the number of
// deferrable ones that it holds besides.
func (p problem) roomIn(b bin) []int {
	room := make([]int, p.fits(b.free, b.claim[required])+1)
	for counts := range room {
		room[counts] = p.fits(b.free-uint64(counts)*b.claim[required], b.claim[deferrable])
	}
	return room
}

// fill lists the bin of every brick, the required ones first, given the number of
// required bricks in each zone. It returns nil if the deferrable ones do not fit.
func (p problem) fill(zones []zone, counts []int) []int {
	var bricks []int
	free := make([]uint64, len(p.bins))
	for i, b := range p.bins {
		free[i] = b.free
	}
	held := make([]int, p.zones)
	add := func(i int, c class, n int) {
		bricks = append(bricks, slices.Repeat([]int{i}, n)...)
		free[i] -= uint64(n) * p.bins[i].claim[c]
		held[p.bins[i].zone] += n
	}
	for i, z := range zones {
		for j, n := range z.shares.split(counts[i]) {
			add(z.online[j], required, n)
		}
	}
	total := p.subvols * (p.slots[required] + p.slots[deferrable])
	for _, online := range []bool{true, false} {
		for i, b := range p.bins {
			if b.online == online {
				add(i, deferrable, min(p.fits(free[i], b.claim[deferrable]), p.subvols-held[b.zone], total-len(bricks)))
			}
		}
	}
	if len(bricks) < total {
		return nil
	}
	return bricks
}

// deal gives the bricks to subvolumes so that none has two in a zone.
//
// Each run of p.subvols bricks fills one slot of every subvolume. Take the
// bricks as edges between slots and zones, and the subvolumes as colours. No
// vertex has more edges than there are colours, so by Kőnig's theorem the edges
// can be coloured with no two alike at a vertex. This is the usual proof.
func (p problem) deal(bricks []int) assignment {
	const none = -1
	width := len(bricks) / p.subvols
	ends := func(brick int) (slot, zone int) { return brick / p.subvols, width + p.bins[bricks[brick]].zone }
	// at holds the brick of each colour at each vertex.
	at := make([][]int, width+p.zones)
	for vertex := range at {
		at[vertex] = slices.Repeat([]int{none}, p.subvols)
	}
	for brick := range bricks {
		slot, zone := ends(brick)
		a, b := slices.Index(at[slot], none), slices.Index(at[zone], none)
		// Swapping a and b along the path that leaves the zone by a frees a
		// there. The path cannot reach the slot, which has no a.
		for vertex, colour := zone, a; ; colour = a + b - colour {
			next := at[vertex][colour]
			at[vertex][a], at[vertex][b] = at[vertex][b], at[vertex][a]
			if next == none {
				break
			}
			one, other := ends(next)
			vertex = one + other - vertex
		}
		at[slot][a], at[zone][a] = brick, brick
	}
	placed := make(assignment, p.subvols)
	for row := range placed {
		for slot := range width {
			placed[row] = append(placed[row], bricks[at[slot][row]])
		}
	}
	return placed
}

// sharing is the best way to share each number of items among some holders.
type sharing struct {
	// best has the greatest total worth for each number that can be held.
	best []int
	// takes[h][n] is what holder h takes of n items shared among it and
	// those before it.
	takes [][]int
}

// shareOut solves the knapsack for up to limit items. worths[h][n], which is
// not negative, is the worth of holder h with n items.
func shareOut(worths [][]int, limit int) sharing {
	s := sharing{best: []int{0}}
	for _, worth := range worths {
		best := slices.Repeat([]int{-1}, min(len(s.best)+len(worth)-1, limit+1))
		takes := make([]int, len(best))
		for before, sum := range s.best {
			for n, w := range worth[:min(len(worth), len(best)-before)] {
				if sum+w > best[before+n] {
					best[before+n], takes[before+n] = sum+w, n
				}
			}
		}
		s.best, s.takes = best, append(s.takes, takes)
	}
	return s
}

// split returns each holder's part of n items.
func (s sharing) split(n int) []int {
	parts := make([]int, len(s.takes))
	for h, takes := range slices.Backward(s.takes) {
		parts[h] = takes[n]
		n -= parts[h]
	}
	return parts
}
