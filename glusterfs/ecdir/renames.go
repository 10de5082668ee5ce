package ecdir

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// The heal of a dispersed directory knows no renames. It removes the old name, with
// all below it, from a brick that missed one, and makes the new name empty. If
// another brick is behind on a file there, too few fragments are left. So the bricks
// take such renames before a heal sees them. What a brick is behind on is in the
// backlogs of the others, and so are the directories whose changes it missed.

// maxRounds bounds the looks at one batch. A move can show what lies below a
// directory, and clients can go on renaming.
const maxRounds = 5

// Renames has the bricks of a dispersed subvolume agree on the names of what they hold.
type Renames struct {
	// Subvol has only the bricks that answer, and as much less redundancy.
	compare.Comparison
	// Silent counts the others.
	Silent int
	Move   func(ctx context.Context, move wire.NameMove) error
}

// Follow makes the moves that are due for some entries of the backlogs, directories'
// first, and counts them.
func (r Renames) Follow(ctx context.Context, entries []wire.Entry) (moved int, failure error) {
	entries = slices.SortedFunc(slices.Values(entries), func(a, b wire.Entry) int {
		if a.IsDir == b.IsDir {
			return ondisk.CompareGFIDs(a.ID, b.ID)
		} else if a.IsDir {
			return -1
		}
		return 1
	})
	for batch := range slices.Chunk(slices.CompactFunc(entries, func(a, b wire.Entry) bool { return a.ID == b.ID }), compare.NameBatch) {
		n, err := r.followBatch(ctx, batch)
		moved, failure = moved+n, cmp.Or(failure, err)
		if ctx.Err() != nil {
			break
		}
	}
	return moved, failure
}

// followBatch looks at some entries of the backlogs until that leads to no move.
func (r Renames) followBatch(ctx context.Context, entries []wire.Entry) (moved int, _ error) {
	for range maxRounds {
		s, err := r.readTable(ctx, entries)
		if err != nil {
			return moved, err
		}
		n, err := r.take(ctx, s.moves())
		moved += n
		if n == 0 {
			return moved, err
		}
	}
	return moved, nil
}

// take tries again those that fail for as long as others succeed: a directory may
// first have to leave the one that goes into it.
func (r Renames) take(ctx context.Context, moves []wire.NameMove) (taken int, failure error) {
	for before := -1; taken > before && ctx.Err() == nil; {
		before, failure = taken, nil
		moves = slices.DeleteFunc(moves, func(m wire.NameMove) bool {
			err := r.Move(ctx, m)
			failure = cmp.Or(failure, err)
			if err == nil {
				taken++
			}
			return err == nil
		})
	}
	return taken, cmp.Or(failure, ctx.Err())
}

// readTable finds the names of some entries of the backlogs, of what the bricks
// name differently in those that are directories, and of the directories above all these.
func (r Renames) readTable(ctx context.Context, entries []wire.Entry) (nameTable, error) {
	s := nameTable{k: r.Subvol.DataBricks(), silent: r.Silent, found: map[uuid.UUID]*fileNames{}}
	s.bricks = compare.Column(r.Subvol.Slots, func(slot state.Slot) state.BrickRef { return slot.BrickRef })
	var due []uuid.UUID
	names := map[uuid.UUID]*compare.NameList{}
	meet := func(id uuid.UUID) {
		if s.found[id] == nil {
			s.found[id], names[id], due = &fileNames{id: id}, &compare.NameList{}, append(due, id)
		}
	}
	note := func(id uuid.UUID, isDir bool, name wire.Name) {
		if id != uuid.Nil && name.Directory != uuid.Nil {
			meet(id)
			meet(name.Directory)
			names[id].Add(name)
			s.found[id].isDir = s.found[id].isDir || isDir
		}
	}
	var dirs []uuid.UUID
	for _, e := range entries {
		meet(e.ID)
		if e.IsDir {
			dirs = append(dirs, e.ID)
		}
	}
	if err := r.eachMismatch(ctx, dirs, func(d compare.EntryRow) {
		for _, id := range d.GFIDs {
			note(id, slices.Contains(d.Dirs, id), d.Name)
		}
	}); err != nil {
		return s, err
	}
	for len(due) > 0 {
		batch := due[:min(len(due), compare.NameBatch)]
		due = due[len(batch):]
		answers, err := r.AskAll(ctx, wire.NameQuery{Names: batch, Records: batch})
		if err != nil {
			return s, err
		}
		for i, id := range batch {
			for _, a := range answers {
				s.found[id].handled = append(s.found[id].handled, a.Names[i].Present)
				s.found[id].records = append(s.found[id].records, a.Records[i])
				for _, name := range a.Names[i].Known {
					note(id, a.Names[i].IsDir, name)
				}
			}
		}
	}
	var all []wire.Name
	var owners []*fileNames
	for id, list := range names {
		all, owners = append(all, list.Names...), append(owners, slices.Repeat([]*fileNames{s.found[id]}, len(list.Names))...)
	}
	leads, err := r.GFIDs(ctx, all)
	if err != nil {
		return s, err
	}
	for i, ids := range leads {
		owners[i].names = append(owners[i].names, compare.EntryRow{Name: all[i], GFIDs: ids})
	}
	s.progress, err = r.progress(ctx, all)
	return s, err
}

// progress ranks the bricks' copies of the directories of some names. It is due after the
// names were read: a client counts a change first, so it then covers all that they show.
func (r Renames) progress(ctx context.Context, names []wire.Name) (map[uuid.UUID][]uint64, error) {
	progress := map[uuid.UUID][]uint64{}
	for _, name := range names {
		progress[name.Directory] = make([]uint64, len(r.Subvol.Slots))
	}
	for batch := range slices.Chunk(slices.Collect(maps.Keys(progress)), compare.NameBatch) {
		answers, err := r.AskAll(ctx, wire.NameQuery{Names: batch, Records: batch})
		if err != nil {
			return nil, err
		}
		for i, dir := range batch {
			for place, a := range answers {
				// What a brick that is being filled lacks proves nothing.
				if r.Subvol.Slots[place].Stage == state.StageHealed {
					progress[dir][place] = progressOf(a.Records[i], a.Names[i].Dirty)
				}
			}
		}
	}
	return progress, nil
}

// eachMismatch visits the names on which the bricks that have a directory differ.
func (r Renames) eachMismatch(ctx context.Context, dirs []uuid.UUID, visit func(compare.EntryRow)) error {
	digests, err := r.Digests(ctx, dirs)
	for i, all := range digests {
		present := slices.DeleteFunc(slices.Clone(all), func(d wire.DirectoryDigest) bool { return !d.Present })
		if len(slices.Compact(slices.Clone(present))) < 2 {
			continue
		}
		if err := r.Rows(ctx, dirs[i], all, func(rows []compare.EntryRow) error {
			for _, d := range rows {
				if quorum.Votes(d.GFIDs, slices.MaxFunc(d.GFIDs, ondisk.CompareGFIDs)) < len(present) {
					visit(d)
				}
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return err
}
