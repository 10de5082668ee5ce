package splitdir

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// views is a directory as each brick of each subvolume has it.
type views struct {
	dir    uuid.UUID
	names  []wire.Name
	bricks [][]wire.DirectoryView
}

// namesOn picks the names that a brick has for a directory, with the handle's first.
func namesOn(b wire.DirectoryView, dir uuid.UUID, names []wire.Name) (has []wire.Name) {
	if b.Handle != nil {
		has = append(has, *b.Handle)
	}
	for i, lead := range b.GFIDs {
		if lead != nil && *lead == dir {
			has = compare.WithName(has, names[i])
		}
	}
	return has
}

func compareNames(a, b wire.Name) int {
	return cmp.Or(bytes.Compare(a.Directory[:], b.Directory[:]), bytes.Compare(a.Base, b.Base))
}

// placement has each brick's names for the directory.
func (s views) placement() [][]wire.Name {
	return compare.Column(slices.Concat(s.bricks...), func(b wire.DirectoryView) []wire.Name { return namesOn(b, s.dir, s.names) })
}

// directories lists those whose names change, in order.
func (s views) directories() []uuid.UUID {
	dirs := append(compare.Column(s.names, func(n wire.Name) uuid.UUID { return n.Directory }), s.dir)
	dirs = slices.AppendSeq(dirs, maps.Keys(s.hidden()))
	slices.SortFunc(dirs, func(a, b uuid.UUID) int { return bytes.Compare(a[:], b[:]) })
	return slices.Compact(dirs)
}

// hidden has each directory that some brick has twice, with an owner and mode from
// before GlusterFS set them to 0.
func (s views) hidden() map[uuid.UUID]wire.Access {
	all := map[uuid.UUID]wire.Access{}
	for _, b := range slices.Concat(s.bricks...) {
		for dir, access := range b.Hidden {
			all[dir] = cmp.Or(all[dir], access)
		}
	}
	return all
}

// candidate is what speaks for one name.
type candidate struct {
	name wire.Name
	// bricks counts those that have it, and handles those that reach the directory by it.
	bricks, handles int
	// held is set if a majority of some subvolume has it.
	held bool
	// first is 1 if the first subvolume does, which every mount knows, however old its graph.
	first int
	// early is set if some brick that has the directory lacks the name's parent.
	early bool
	// blocked is set if some brick that has the directory cannot give it the name.
	blocked bool
}

// choose returns the name that is to stay, or nil if there is nothing to do. A
// rename that a client was told of has reached the first subvolume, so its name wins.
// After one that failed, either name is right.
func (s views) choose() (*wire.Name, error) {
	candidates := compare.Column(s.names, func(n wire.Name) candidate { return candidate{name: n} })
	holders, healing, hides, partial := 0, false, false, false
	for at, subvol := range s.bricks {
		holding := slices.DeleteFunc(slices.Clone(subvol), func(b wire.DirectoryView) bool { return len(namesOn(b, s.dir, s.names)) == 0 })
		holders, partial = holders+len(holding), partial || (len(holding) > 0 && len(holding) < len(subvol))
		for i := range candidates {
			t, had := &candidates[i], candidates[i].bricks
			for _, b := range holding {
				if lead := b.GFIDs[i]; lead != nil && *lead == s.dir {
					t.bricks++
				} else if lead == nil || *lead != uuid.Nil {
					t.blocked, t.early = true, t.early || lead == nil
				}
				if b.Handle != nil && compare.SameName(t.name)(*b.Handle) {
					t.handles++
				}
				healing, hides = healing || b.Healing, hides || b.Hides
			}
			t.held = t.held || quorum.Majority(t.bricks-had, len(subvol))
			if t.held && at == 0 {
				t.first = 1
			}
		}
	}
	candidates = slices.DeleteFunc(candidates, func(t candidate) bool { return t.bricks == 0 })
	if holders == 0 || (len(candidates) == 1 && candidates[0].handles == holders) {
		return nil, nil
	}
	// Any other name may be one that a brick failed to drop, with files that were removed.
	candidates = slices.DeleteFunc(candidates, func(t candidate) bool { return !t.held })
	switch {
	case partial, healing && len(candidates) < 2:
		return nil, ErrBusy
	case len(candidates) == 0, hides && len(candidates) < 2:
		return nil, nil // Only the bricks of a subvolume differ, which is for its heals.
	case !slices.ContainsFunc(candidates, func(t candidate) bool { return t.first > 0 && !t.early }) &&
		slices.ContainsFunc(candidates, func(t candidate) bool { return t.first > 0 }):
		return nil, ErrBusy // A lookup will make the parent.
	}
	candidates = slices.DeleteFunc(candidates, func(t candidate) bool { return t.blocked })
	if len(candidates) == 0 {
		return nil, errors.New("on some brick each of its names leads to another file, or has no parent")
	}
	best := slices.MaxFunc(candidates, func(a, b candidate) int {
		return cmp.Or(
			cmp.Compare(a.first, b.first),
			cmp.Compare(a.bricks, b.bricks),
			cmp.Compare(a.handles, b.handles),
			compareNames(b.name, a.name),
		)
	})
	return &best.name, nil
}
