package ecdir

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// fileNames is the names that a file or directory has on the bricks that answer.
type fileNames struct {
	id    uuid.UUID
	isDir bool
	// handled has the bricks that can reach it by its id. A rename that fails or is
	// cut short takes that from a directory.
	handled []bool
	// records has nil for a brick with no fragment.
	records []*wire.FragmentRecord
	names   []compare.EntryRow
}

// on lists its names on one brick.
func (w fileNames) on(place int) []compare.EntryRow {
	return slices.DeleteFunc(slices.Clone(w.names), func(d compare.EntryRow) bool { return d.GFIDs[place] != w.id })
}

// nameTable has the names of some files and directories, and of all above them.
type nameTable struct {
	k int
	// bricks has those that answer.
	bricks []state.BrickRef
	// silent counts the bricks of the subvolume that do not answer.
	silent int
	found  map[uuid.UUID]*fileNames
	// progress is higher for a brick that took more of a directory's changes.
	progress map[uuid.UUID][]uint64
}

// progressOf ranks a brick's copy of a directory. A client counts a change that misses
// a brick as it begins, and raises the version some time after it, if it gets that far.
func progressOf(record *wire.FragmentRecord, dirty uint64) uint64 {
	const dirtyBits = 16
	if record == nil {
		return 0
	}
	return (record.Version+1)<<dirtyBits | min(dirty, 1<<dirtyBits-1)
}

// outdated reports whether a brick that lacks a name of a file, and is not one of
// those to be ignored, took more changes of that directory than all which have it.
func (s nameTable) outdated(id uuid.UUID, d compare.EntryRow, ignored map[int]bool) bool {
	var with, without uint64
	for place, progress := range s.progress[d.Directory] {
		if d.GFIDs[place] == id {
			with = max(with, progress)
		} else if !ignored[place] {
			without = max(without, progress)
		}
	}
	return without > with
}

// names returns those that k bricks have for a file, and one more if a rename that
// was cut short has left k with names on which too few agree.
func (s nameTable) names(w fileNames) (agreed, chosen []compare.EntryRow) {
	var loose, possible []compare.EntryRow
	holders := map[int]bool{}
	for _, d := range w.names {
		if n := quorum.Votes(d.GFIDs, w.id); n >= s.k {
			agreed = append(agreed, d)
		} else if n > 0 && !bytes.HasPrefix(d.Base, []byte(ondisk.DisplacedPrefix)) {
			loose = append(loose, d)
			if n+s.silent >= s.k {
				possible = append(possible, d)
			}
			for place, id := range d.GFIDs {
				if id == w.id {
					holders[place] = true
				}
			}
		}
	}
	if len(holders) < s.k || len(possible) > 1 || (w.isDir && len(agreed) > 0) {
		return agreed, nil
	} else if len(possible) == 1 {
		loose = possible
	}
	// The links of a file can each be removed on other bricks.
	loose = slices.DeleteFunc(loose, func(d compare.EntryRow) bool { return !w.isDir && s.outdated(w.id, d, holders) })
	if current := slices.DeleteFunc(slices.Clone(loose), func(d compare.EntryRow) bool { return s.outdated(w.id, d, nil) }); len(current) > 0 {
		loose = current
	} else {
		// A name that a brick kept because it is behind may be another file's by now.
		loose = slices.DeleteFunc(loose, func(d compare.EntryRow) bool {
			return slices.ContainsFunc(d.GFIDs, func(id uuid.UUID) bool { return id != uuid.Nil && quorum.Votes(d.GFIDs, id) >= s.k })
		})
	}
	// What a rename has replaced on one brick may be on too few to come back.
	others := func(d compare.EntryRow) int {
		return len(d.GFIDs) - quorum.Votes(d.GFIDs, w.id) - quorum.Votes(d.GFIDs, uuid.Nil)
	}
	slices.SortFunc(loose, func(a, b compare.EntryRow) int {
		return cmp.Or(
			others(b)-others(a),
			quorum.Votes(b.GFIDs, w.id)-quorum.Votes(a.GFIDs, w.id),
			bytes.Compare(a.Base, b.Base),
			ondisk.CompareGFIDs(a.Directory, b.Directory),
		)
	})
	return agreed, loose[:min(1, len(loose))]
}

// moves gives each brick that has a file or directory all the names that are to last.
func (s nameTable) moves() (moves []wire.NameMove) {
	kept, claimed := map[uuid.UUID][]compare.EntryRow{}, map[compare.NameKey]uuid.UUID{}
	for id, w := range s.found {
		agreed, chosen := s.names(*w)
		kept[id] = slices.Concat(agreed, chosen)
		for _, d := range chosen {
			if rival, taken := claimed[compare.KeyOf(d.Name)]; !taken || ondisk.CompareGFIDs(id, rival) < 0 {
				claimed[compare.KeyOf(d.Name)] = id
			}
		}
	}
	for id := range kept {
		kept[id] = slices.DeleteFunc(kept[id], func(d compare.EntryRow) bool { return cmp.Or(claimed[compare.KeyOf(d.Name)], id) != id })
	}
	moves = s.removals(kept)
	made := map[[2]any]bool{}
	// reach makes the directories that a brick lacks on the way to one.
	var reach func(dir uuid.UUID, place int)
	reach = func(dir uuid.UUID, place int) {
		if w := s.found[dir]; len(kept[dir]) == 1 && len(w.on(place)) == 0 && !w.handled[place] && !made[[2]any{dir, place}] {
			made[[2]any{dir, place}] = true
			to := kept[dir][0]
			reach(to.Directory, place)
			moves = append(moves, s.move(place, dir, compare.EntryRow{}, to))
		}
	}
	for id, w := range s.found {
		for place := range w.handled {
			for _, next := range s.movesOn(place, *w, kept[id]) {
				reach(next.To.Directory, place)
				moves = append(moves, next)
			}
		}
	}
	return moves
}

// movesOn renames while a brick has names that are not to last, and links after that.
func (s nameTable) movesOn(place int, w fileNames, kept []compare.EntryRow) (moves []wire.NameMove) {
	had := w.on(place)
	if len(had) == 0 || len(kept) == 0 || (w.isDir && len(had)+len(kept) > 2) {
		return nil // A heal that has made a directory a second time also drops the first.
	}
	present := had[0].Name
	stale := slices.DeleteFunc(had, func(d compare.EntryRow) bool {
		// With the silent bricks, k may have this link.
		n := quorum.Votes(d.GFIDs, w.id)
		undecided := !w.isDir && n < s.k && n+s.silent >= s.k
		return undecided || slices.ContainsFunc(kept, func(to compare.EntryRow) bool { return compare.KeyOf(to.Name) == compare.KeyOf(d.Name) })
	})
	for _, to := range kept {
		switch {
		case to.GFIDs[place] == w.id && (!w.isDir || w.handled[place]):
		case len(stale) > 0:
			moves, present, stale = append(moves, s.move(place, w.id, stale[0], to)), to.Name, stale[1:]
		default:
			// For a directory, this only gives it back its handle.
			link := s.move(place, w.id, compare.EntryRow{Name: present}, to)
			link.Link = true
			moves = append(moves, link)
		}
	}
	return moves
}

func (s nameTable) move(place int, id uuid.UUID, from, to compare.EntryRow) wire.NameMove {
	m := wire.NameMove{Brick: s.bricks[place], ID: id, From: from.Name, To: to.Name, Displaces: to.GFIDs[place]}
	for other, brick := range s.bricks {
		if to.GFIDs[other] == id {
			m.Have = append(m.Have, brick)
		} else if from.GFIDs != nil && from.GFIDs[other] != id {
			m.Lack = append(m.Lack, brick)
		}
	}
	return m
}
