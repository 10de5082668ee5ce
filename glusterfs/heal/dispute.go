package heal

import (
	"bytes"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
)

// dispute is a name that does not lead to the same file on all bricks.
type dispute struct {
	state.Name
	// ids is in the order of the slots, with uuid.Nil where the name is absent.
	ids []uuid.UUID
}

func column[Row, Cell any](rows []Row, cell func(Row) Cell) []Cell {
	cells := make([]Cell, len(rows))
	for i, row := range rows {
		cells[i] = cell(row)
	}
	return cells
}

func votes[T comparable](all []T, one T) (n int) {
	for _, other := range all {
		if other == one {
			n++
		}
	}
	return n
}

// partsToCompare is 0 for a directory that is the same on all bricks, and for
// one that some brick lacks, which is its parent's fault.
func partsToCompare(digests []state.DirectoryDigest) int {
	if votes(digests, digests[0]) == len(digests) || slices.Contains(digests, state.DirectoryDigest{}) {
		return 0
	}
	return 1 + slices.Max(column(digests, func(d state.DirectoryDigest) int { return d.Count }))/partSize
}

// disputes compares each brick's entries of a directory.
func disputes(dir uuid.UUID, bricks [][]state.Entry) (found []dispute) {
	byName := map[string][]uuid.UUID{}
	for place, entries := range bricks {
		for _, e := range entries {
			if byName[string(e.Base)] == nil {
				byName[string(e.Base)] = make([]uuid.UUID, len(bricks))
			}
			byName[string(e.Base)][place] = e.ID
		}
	}
	for base, ids := range byName {
		if votes(ids, ids[0]) < len(ids) {
			found = append(found, dispute{Name: state.Name{Directory: dir, Base: []byte(base)}, ids: ids})
		}
	}
	return found
}

// outvoted lists the files from which a heal takes the name.
func (d dispute) outvoted(k int) (ids []uuid.UUID) {
	for _, id := range d.ids {
		if id != uuid.Nil && votes(d.ids, id) < k && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// whereabouts counts the bricks that hold a file, and lists all that they call it.
func whereabouts(bricks []state.Names) (holders int, names []state.Name) {
	for _, b := range bricks {
		if b.Present {
			holders++
		}
		for _, name := range b.Known {
			if !slices.ContainsFunc(names, func(n state.Name) bool { return n.Directory == name.Directory && bytes.Equal(n.Base, name.Base) }) {
				names = append(names, name)
			}
		}
	}
	return holders, names
}

// keepsAName reports whether one of some names leads to a file on k bricks.
// bricks has where each of them leads on each.
func keepsAName(gfid uuid.UUID, bricks [][]uuid.UUID, k int) bool {
	for i := range bricks[0] {
		if votes(column(bricks, func(ids []uuid.UUID) uuid.UUID { return ids[i] }), gfid) >= k {
			return true
		}
	}
	return false
}
