package compare

import (
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// EntryRow is a name, and where it leads on each brick.
type EntryRow struct {
	wire.Name
	// GFIDs is in the order of the slots, with uuid.Nil where the name is absent.
	GFIDs []uuid.UUID
	// Dirs has those of them that are directories.
	Dirs []uuid.UUID
}

// Column takes one cell from each row.
func Column[Row, Cell any](rows []Row, cell func(Row) Cell) []Cell {
	cells := make([]Cell, len(rows))
	for i, row := range rows {
		cells[i] = cell(row)
	}
	return cells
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
			rows[i].GFIDs[place] = e.ID
			if e.IsDir && !slices.Contains(rows[i].Dirs, e.ID) {
				rows[i].Dirs = append(rows[i].Dirs, e.ID)
			}
		}
	}
	return rows
}

// Unanimous reports whether the name leads to the same file on all bricks.
func (d EntryRow) Unanimous() bool { return quorum.Unanimous(d.GFIDs) }
