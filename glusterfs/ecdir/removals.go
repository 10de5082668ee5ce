package ecdir

import (
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ec"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// A heal keeps any name that k dispersed bricks have. Twice that brings back what a client removed.

// witness finds a brick that lacks a file altogether, though it has taken every change of
// a directory, which another brick has not.
func (s nameTable) witness(w fileNames, dir uuid.UUID) (place int, ok bool) {
	progress := s.progress[dir]
	for place := range progress {
		ahead := progress[place] == slices.Max(progress) && progress[place] > slices.Min(progress)
		if s.silent == 0 && !w.handled[place] && len(w.on(place)) == 0 && ahead {
			return place, true
		}
	}
	return 0, false
}

// ended finds a file that a removal, or a rename onto it, has taken from some bricks,
// so that too few fragments agree for it to be put back.
func (s nameTable) ended(w fileNames) (name compare.EntryRow, witness int, ok bool) {
	var held [][2]uint64
	newest := -1
	for place, r := range w.records {
		if r == nil || w.isDir || len(w.on(place)) == 0 {
			continue
		}
		held = append(held, [2]uint64{r.Version, r.Size})
		if r.Version < ec.SinkBit && (newest < 0 || r.Version > w.records[newest].Version) {
			newest = place
		}
	}
	if _, agreed := quorum.Agreed(held, s.k); agreed || quorum.Unanimous(held) || newest < 0 || len(w.on(newest)) != 1 {
		return name, 0, false
	}
	name = w.on(newest)[0]
	// Any change that k bricks took has reached one of k holders. So a brick that is ahead
	// of them all has changes that they lost, and may never have had the file.
	var holders, all uint64
	for place, progress := range s.progress[name.Directory] {
		all = max(all, progress)
		if name.GFIDs[place] == w.id {
			holders = max(holders, progress)
		}
	}
	if quorum.Votes(name.GFIDs, w.id) >= s.k && holders < all {
		return name, 0, false
	}
	witness, ok = s.witness(w, name.Directory)
	return name, witness, ok
}

// copies lists the moves that take a name from the bricks to which a heal has copied it. One
// that loses a brick between its lock and its lookup no longer finds the name outvoted, and
// makes it, blank, even from a single brick that is behind.
func (s nameTable) copies(w fileNames, name compare.EntryRow) (moves []wire.NameMove) {
	witness, ok := s.witness(w, name.Directory)
	if !ok {
		return nil
	}
	for place, progress := range s.progress[name.Directory] {
		if name.GFIDs[place] != w.id || progress < s.progress[name.Directory][witness] {
			continue
		} else if r := w.records[place]; r == nil || *r != (wire.FragmentRecord{}) {
			return nil
		}
		moves = append(moves, s.removal(place, w.id, name, witness))
	}
	return moves
}

func (s nameTable) removal(place int, id uuid.UUID, name compare.EntryRow, witness int) wire.NameMove {
	return wire.NameMove{Brick: s.bricks[place], ID: id, From: name.Name, Lack: s.bricks[witness : witness+1]}
}

// removals lists the moves that keep removed files removed, and takes those out of kept.
func (s nameTable) removals(kept map[uuid.UUID][]compare.EntryRow) (moves []wire.NameMove) {
	for id, w := range s.found {
		name, witness, ok := s.ended(*w)
		if !ok {
			if len(kept[id]) == 1 && quorum.Votes(kept[id][0].GFIDs, id) >= s.k {
				moves = append(moves, s.copies(*w, kept[id][0])...)
			}
			continue
		}
		kept[id] = nil
		if next := name.GFIDs[witness]; s.found[next] != nil {
			lacked := func(d compare.EntryRow) bool {
				return d.GFIDs[witness] != next || compare.KeyOf(d.Name) == compare.KeyOf(name.Name)
			}
			kept[next] = append(slices.DeleteFunc(kept[next], lacked), name)
			continue
		}
		for place, found := range name.GFIDs {
			if found == id && quorum.Votes(name.GFIDs, id) >= s.k {
				moves = append(moves, s.removal(place, id, name, witness))
			}
		}
	}
	return moves
}
