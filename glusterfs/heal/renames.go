package heal

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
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
	Comparison
	// Marked has the backlogs of the bricks that answer, by the names of their slots.
	Marked map[string][]state.Entry
	Move   func(ctx context.Context, move state.NameMove) error
}

// following is the state of one call of Follow. Its subvolume has only the bricks that answer.
type following struct {
	Renames
	silent int
	// marked has the directories of the backlogs, with the bricks that list each.
	marked map[uuid.UUID][]int
}

// Follow makes the moves that are due, directories' first, and counts them.
func (r Renames) Follow(ctx context.Context) (moved int, failure error) {
	f := following{Renames: r, marked: map[uuid.UUID][]int{}}
	f.Subvol.Slots = nil
	files := map[uuid.UUID]bool{}
	for _, slot := range r.Subvol.Slots {
		entries, answers := r.Marked[slot.Name]
		if !answers {
			f.silent++
			continue
		}
		for _, e := range entries {
			if e.IsDir {
				f.marked[e.ID] = append(f.marked[e.ID], len(f.Subvol.Slots))
			} else {
				files[e.ID] = true
			}
		}
		f.Subvol.Slots = append(f.Subvol.Slots, slot)
	}
	if f.Subvol.Redundancy -= f.silent; f.Subvol.Redundancy < 0 {
		return 0, nil
	}
	for batch := range slices.Chunk(slices.AppendSeq(slices.Collect(maps.Keys(f.marked)), maps.Keys(files)), nameBatch) {
		n, err := f.settle(ctx, batch)
		if moved, failure = moved+n, cmp.Or(failure, err); ctx.Err() != nil {
			break
		}
	}
	return moved, failure
}

// settle looks at some entries of the backlogs until that leads to no move.
func (f following) settle(ctx context.Context, entries []uuid.UUID) (moved int, _ error) {
	for range maxRounds {
		s, err := f.survey(ctx, entries)
		if err != nil {
			return moved, err
		}
		n, err := f.take(ctx, s.moves())
		if moved += n; n == 0 {
			return moved, err
		}
	}
	return moved, nil
}

// take tries again those that fail for as long as others succeed: a directory may
// first have to leave the one that goes into it.
func (f following) take(ctx context.Context, moves []state.NameMove) (taken int, failure error) {
	for before := -1; taken > before && ctx.Err() == nil; {
		before, failure = taken, nil
		moves = slices.DeleteFunc(moves, func(m state.NameMove) bool {
			err := f.Move(ctx, m)
			if failure = cmp.Or(failure, err); err == nil {
				taken++
			}
			return err == nil
		})
	}
	return taken, cmp.Or(failure, ctx.Err())
}

// survey finds the whereabouts of some entries of the backlogs, of what the bricks
// name differently in those that are directories, and of the directories above all these.
func (f following) survey(ctx context.Context, entries []uuid.UUID) (survey, error) {
	s := survey{k: f.Subvol.DataBricks(), silent: f.silent, found: map[uuid.UUID]*whereabouts{}, progress: map[uuid.UUID][]uint64{}}
	s.bricks = column(f.Subvol.Slots, func(slot state.Slot) state.BrickRef { return slot.BrickRef })
	var due []uuid.UUID
	names := map[uuid.UUID]*nameList{}
	meet := func(id uuid.UUID) {
		if s.found[id] == nil {
			s.found[id], names[id], due = &whereabouts{id: id}, &nameList{}, append(due, id)
		}
	}
	note := func(id uuid.UUID, isDir bool, name state.Name) {
		if id != uuid.Nil && name.Directory != uuid.Nil {
			meet(id)
			meet(name.Directory)
			names[id].add(name)
			s.found[id].isDir = s.found[id].isDir || isDir
		}
	}
	for _, id := range entries {
		meet(id)
	}
	if err := f.eachDispute(ctx, entries, func(d dispute) {
		for _, id := range d.ids {
			note(id, slices.Contains(d.dirs, id), d.Name)
		}
	}); err != nil {
		return s, err
	}
	for len(due) > 0 {
		batch := due[:min(len(due), nameBatch)]
		due = due[len(batch):]
		answers, err := f.askAll(ctx, state.NameQuery{Names: batch, Records: batch})
		if err != nil {
			return s, err
		}
		for i, id := range batch {
			for place, a := range answers {
				s.found[id].handled = append(s.found[id].handled, a.Names[i].Present)
				s.progress[id] = append(s.progress[id], progressOf(a.Records[i], slices.Contains(f.marked[id], place)))
				for _, name := range a.Names[i].Known {
					note(id, a.Names[i].IsDir, name)
				}
			}
		}
	}
	var all []state.Name
	var owners []*whereabouts
	for id, list := range names {
		all, owners = append(all, list.names...), append(owners, slices.Repeat([]*whereabouts{s.found[id]}, len(list.names))...)
	}
	leads, err := f.leads(ctx, all)
	for i, ids := range leads {
		owners[i].names = append(owners[i].names, dispute{Name: all[i], ids: ids})
	}
	return s, err
}

// eachDispute visits the names on which the bricks that have a directory differ.
func (f following) eachDispute(ctx context.Context, entries []uuid.UUID, visit func(dispute)) error {
	dirs := slices.DeleteFunc(slices.Clone(entries), func(id uuid.UUID) bool { return f.marked[id] == nil })
	digests, err := f.digests(ctx, dirs)
	for i, all := range digests {
		present := slices.DeleteFunc(slices.Clone(all), func(d state.DirectoryDigest) bool { return !d.Present })
		if len(slices.Compact(slices.Clone(present))) < 2 {
			continue
		}
		if err := f.rows(ctx, dirs[i], all, func(rows []dispute) error {
			for _, d := range rows {
				if votes(d.ids, slices.MaxFunc(d.ids, compareIDs)) < len(present) {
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
