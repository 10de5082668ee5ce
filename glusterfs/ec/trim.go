package ec

import (
	"cmp"
	"slices"
	"time"

	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// The bricks of a subvolume run out of room at different writes. Each stores such a write
// up to the first block that it cannot allocate, so all rewrite the stripe in which an
// append begins. Their fragments then differ in where they end or have holes, and agree
// wherever both have data. That does not hold for a write that never reached a brick, so
// it is only relied on where the brick was seen to be out of room.

const (
	// sameWrite is how much later than one brick another may date the same write. A brick
	// that is further behind may have missed a later write, for whatever reason.
	sameWrite = time.Minute
	// underWay is how much of a file a client can write before it learns that a write has
	// failed: write-behind's default window, and one more write.
	underWay = 2 << 20
)

// latest returns the places of the fragments that have the newest version. They have
// taken every write that an fsync covered.
func (s stripes) latest() (places []int) {
	var newest uint64
	for _, f := range s.fragments {
		if f.Version < SinkBit {
			newest = max(newest, f.Version)
		}
	}
	for i, f := range s.fragments {
		if f.Present && f.Version == newest {
			places = append(places, i)
		}
	}
	return places
}

// outOfSpace reports whether one of the latest was last written on a brick that had no room.
func (s stripes) outOfSpace() bool {
	return slices.ContainsFunc(s.latest(), func(i int) bool { return s.fragments[i].OutOfSpace })
}

// shape is where a fragment ends, and where it has data.
type shape struct {
	length uint64
	data   extents
}

func (a shape) equal(b shape) bool { return a.length == b.length && slices.Equal(a.data, b.data) }

// common is the shape of what all the fragments in some places hold.
func common(shapes map[int]shape, places []int) shape {
	all := shapes[places[0]]
	for _, i := range places[1:] {
		all = shape{min(all.length, shapes[i].length), all.data.shared(shapes[i].data)}
	}
	return all
}

// trusted cuts what the keepers all hold to the part that can be decoded. A write that
// failed on one leaves zeros, and no hole, in a block that the next write was given. So the
// writes that were under way where the keepers first differ go too, unless they are recorded.
func (s stripes) trusted(held shape, shapes map[int]shape, keepers []int) shape {
	var recorded uint64
	for _, i := range keepers {
		recorded = max(recorded, s.lengthFor(s.fragments[i].Size))
	}
	if held.length <= recorded {
		return held
	}
	differ, holes := held.length, held.data.holes(held.length).shared(extents{{recorded, held.length}})
	for _, i := range keepers {
		if extra := shapes[i].data.shared(holes); len(extra) > 0 {
			differ = min(differ, extra[0][0])
		}
	}
	length := max(recorded, (differ-min(differ, s.lengthFor(underWay)))/chunk*chunk)
	return shape{length, held.data.shared(extents{{0, length}})}
}

// keepers picks k or more of the places: those that are alike, or else the k that hold most.
func (s stripes) keepers(shapes map[int]shape, places []int) []int {
	alike := func(i, j int) bool { return shapes[i].equal(shapes[j]) }
	if first, agreed := quorum.AgreedFunc(places, s.k, alike); agreed {
		return only(places, func(j int) bool { return alike(first, j) })
	}
	return slices.SortedStableFunc(slices.Values(places), func(i, j int) int {
		return cmp.Or(cmp.Compare(shapes[j].data.bytes(), shapes[i].data.bytes()), cmp.Compare(shapes[j].length, shapes[i].length))
	})[:s.k]
}

func only(places []int, is func(int) bool) []int {
	return slices.DeleteFunc(slices.Clone(places), func(i int) bool { return !is(i) })
}

// trim keeps, of a file whose bricks ran out of room, what k fragments hold alike, and has
// the others healed from those. It returns no repairs if there is nothing that it can do.
func (s stripes) trim() []wire.FragmentRepair {
	latest, shapes := s.latest(), map[int]shape{}
	for _, i := range latest {
		f := s.fragments[i]
		if f.Extents == nil {
			return nil
		}
		shapes[i] = shape{f.Length, *f.Extents}
	}
	// A brick that is being filled may lack a later version that the one before it had.
	if s.stale || len(only(latest, func(i int) bool { return !s.rebuilt[i] })) < s.k {
		return nil
	}
	keepers := s.keepers(shapes, latest)
	held := common(shapes, keepers)
	kept := s.trusted(held, shapes, keepers)
	size, known := s.sizeOf(kept, keepers)
	if !known || s.dropsHeld(shapes, kept) {
		return nil
	}
	// Whatever a keeper lacks must be missing from a brick that had no room for it.
	full := only(keepers, func(i int) bool {
		f := s.fragments[i]
		later := func(j int) bool { return time.Duration(s.fragments[j].Written-f.Written) > sameWrite }
		return f.OutOfSpace && !slices.ContainsFunc(keepers, later)
	})
	unchanged := func(i int) bool { return shapes[i].equal(kept) && s.fragments[i].Size == size }
	if len(only(keepers, unchanged)) < len(keepers) && (len(full) == 0 || !common(shapes, full).equal(held)) {
		return nil
	}
	repairs, needed := s.repairs(func(m *wire.FragmentRepair) { m.KeepFrom, m.Trim = m.Length, true }), false
	for i := range repairs {
		switch m := &repairs[i]; {
		case slices.Contains(keepers, i):
			m.Length, m.Record.Size, m.Holes = kept.length, size, shapes[i].data.shared(kept.data.holes(kept.length))
			needed = needed || !unchanged(i)
		case slices.Contains(latest, i) && shapes[i].equal(shape{kept.length, extents{{0, kept.length}}}) && m.Record.Size == size:
			// A heal fills every hole, so another heal would not make this one like the rest.
			m.Holes = kept.data.holes(kept.length)
			needed = true
		case slices.Contains(latest, i) && len(full) == 0 && m.Record.Size == size && m.Length == kept.length &&
			slices.Equal(shapes[i].data.shared(kept.data), kept.data):
			// The keepers had room for every write, so the rest is the zeros of an earlier heal.
		case slices.Contains(latest, i):
			m.Record.Version |= SinkBit
			// GlusterFS itself passes over one of another length.
			needed = needed || m.Length == kept.length
		default:
			*m = wire.FragmentRepair{}
		}
	}
	if !needed {
		return nil
	}
	return repairs
}

// dropsHeld reports whether k fragments hold recorded bytes that a shape lacks. An fsync
// may have covered those: one that a heal filled with zeros holds most, whatever it lacks.
func (s stripes) dropsHeld(shapes map[int]shape, kept shape) bool {
	// held[n] is what more than n of them hold.
	held := make([]extents, s.k)
	for i, own := range shapes {
		recorded := s.lengthFor(s.fragments[i].Size)
		dropped := own.data.shared(extents{{0, recorded}}).shared(kept.data.holes(max(recorded, kept.length)))
		for n := range held {
			end := max(dropped.end(), held[n].end())
			held[n], dropped = held[n].holes(end).shared(dropped.holes(end)).holes(end), held[n].shared(dropped)
		}
	}
	return len(held[s.k-1]) > 0
}

// sizeOf gives the size of a file whose keepers are cut to a shape. A client records none
// after a write that the bricks answer differently, and too much after a short one.
func (s stripes) sizeOf(kept shape, keepers []int) (size uint64, known bool) {
	var recorded uint64
	var longer bool
	for _, i := range keepers {
		f := s.fragments[i]
		longer = longer || f.Length > kept.length
		if s.lengthFor(f.Size) == kept.length {
			size, known = max(size, f.Size), true
		}
		recorded = max(recorded, f.Size)
	}
	if known && !longer {
		return size, true
	}
	// The last stripe is full only if a write went beyond it.
	passed := func(f wire.Fragment) bool {
		return f.Version&^SinkBit == s.fragments[keepers[0]].Version && f.Length > kept.length
	}
	return kept.length * uint64(s.k), kept.length%chunk == 0 && (s.lengthFor(recorded) > kept.length || s.count(passed) > 0)
}
