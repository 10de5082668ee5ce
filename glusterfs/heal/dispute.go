package heal

import (
	"bytes"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// EntryRow is a name that does not lead to the same file on all bricks.
type EntryRow struct {
	wire.Name
	// GFIDs is in the order of the slots, with uuid.Nil where the name is absent.
	GFIDs []uuid.UUID
	// Dirs has those of them that are directories.
	Dirs []uuid.UUID
}

// loss is a name that a heal takes from a file or directory on some bricks.
type loss struct {
	wire.Name
	id    uuid.UUID
	isDir bool
	// on is in the order of the slots.
	on []bool
}

func Column[Row, Cell any](rows []Row, cell func(Row) Cell) []Cell {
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

// partsFor says in how many parts a directory is read.
func partsFor(digests []wire.DirectoryDigest) int {
	return 1 + slices.Max(Column(digests, func(d wire.DirectoryDigest) int { return d.Count }))/PartSize
}

// tabulate turns each brick's entries of a directory into one row for each name.
func tabulate(dir uuid.UUID, bricks [][]wire.Entry) (rows []EntryRow) {
	index := map[string]int{}
	for place, entries := range bricks {
		for _, e := range entries {
			i, known := index[string(e.Base)]
			if !known {
				i, index[string(e.Base)] = len(rows), len(rows)
				rows = append(rows, EntryRow{Name: wire.Name{Directory: dir, Base: e.Base}, GFIDs: make([]uuid.UUID, len(bricks))})
			}
			if rows[i].GFIDs[place] = e.ID; e.IsDir && !slices.Contains(rows[i].Dirs, e.ID) {
				rows[i].Dirs = append(rows[i].Dirs, e.ID)
			}
		}
	}
	return rows
}

func (d EntryRow) Unanimous() bool { return votes(d.GFIDs, d.GFIDs[0]) == len(d.GFIDs) }

// lossesOf lists what goes if the name is taken from the chosen bricks.
func lossesOf(d EntryRow, chosen func(place int) bool) (found []loss) {
	for place, id := range d.GFIDs {
		if id == uuid.Nil || !chosen(place) {
			continue
		}
		i := slices.IndexFunc(found, func(l loss) bool { return l.id == id })
		if i < 0 {
			i, found = len(found), append(found, loss{Name: d.Name, id: id, isDir: slices.Contains(d.Dirs, id), on: make([]bool, len(d.GFIDs))})
		}
		found[i].on[place] = true
	}
	return found
}

// outvotedIn lists what a heal takes: it judges each name by itself, and removes
// one that fewer than k bricks have.
func outvotedIn(d EntryRow, k int) []loss {
	return lossesOf(d, func(place int) bool { return votes(d.GFIDs, d.GFIDs[place]) < k })
}

// candidates lists the names under which a file may live on, given what each
// brick knows of it. There is none if too few hold it for it to be saved.
func (l loss) candidates(bricks []wire.Names, k int) []wire.Name {
	names, holders := []wire.Name{l.Name}, 0
	for _, b := range bricks {
		if b.Present {
			holders++
		}
		for _, name := range b.Known {
			if !slices.ContainsFunc(names, func(n wire.Name) bool { return n.Directory == name.Directory && bytes.Equal(n.Base, name.Base) }) {
				names = append(names, name)
			}
		}
	}
	if holders < k {
		return nil
	}
	return names
}

// isSafe reports whether k other bricks have the file under one name, with
// fragments that agree. leads has, for each candidate, where it leads on each brick.
func (l loss) isSafe(bricks []wire.Names, leads [][]uuid.UUID, k int) bool {
	return len(leads) == 0 || slices.ContainsFunc(leads, func(ids []uuid.UUID) bool {
		alike := map[[3]uint64]int{}
		for place, b := range bricks {
			if fragment := [3]uint64{b.Version, b.Size, b.Length}; ids[place] == l.id && !l.on[place] {
				if alike[fragment]++; alike[fragment] >= k {
					return true
				}
			}
		}
		return false
	})
}
