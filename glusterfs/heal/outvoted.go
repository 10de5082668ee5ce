package heal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// A power cut can take a new name from a replica after the create was answered.
// The others then blame it for the file's writes, but not for the directory. If
// it blames them there, for something earlier or later, a heal takes it for the
// source and removes the file from the bricks on which a client has synced it.

// Return is a replica that is about to start, so that no heal can reach it yet.
type Return struct {
	Brick  string
	Slot   state.Slot
	Subvol state.Subvol
	// Running is set for one that has started after all. No blame may then lead to a
	// merge, since nothing would park its stale names first.
	Running bool
	// Ask and Blame reach the other bricks.
	Ask   func(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error)
	Blame func(ctx context.Context, b wire.Blame) error
}

// ErrTooFew is for a replica that cannot be checked. It may be needed for a quorum.
var ErrTooFew = errors.New("too few of the other bricks answer")

// Confess has the other replicas blame this one for each directory in which it
// blames any, and lacks a name that most bricks have. That is what they would have
// noted had the create missed it. It returns those directories, and the first
// error that it went past.
func (r Return) Confess(ctx context.Context) (confessed []uuid.UUID, failure error) {
	if !r.most(len(r.Subvol.WithoutQueued().Slots) - 1) {
		return nil, nil
	}
	var c Comparison
	var due []uuid.UUID
	settle := func() error {
		found, err := r.blameLostIn(ctx, c, due)
		confessed, due = append(confessed, found...), nil
		return err
	}
	err := EachMarked(ctx, r.Brick, func(gfid uuid.UUID, m Marks) error {
		if len(m.Blames) == 0 {
			return nil
		}
		if c.Ask == nil {
			c = r.comparison(ctx)
		}
		if !r.most(len(c.Subvol.Slots) - 1) {
			return ErrTooFew
		}
		if !m.Listed.IsZero() {
			due = append(due, gfid)
		}
		if len(due) >= DirectoryBatch {
			failure = cmp.Or(failure, settle())
		}
		return nil
	})
	if len(due) > 0 {
		failure = cmp.Or(failure, settle())
	}
	return confessed, cmp.Or(failure, err)
}

// blameLostIn is Confess for some directories.
func (r Return) blameLostIn(ctx context.Context, c Comparison, dirs []uuid.UUID) (confessed []uuid.UUID, failure error) {
	digests, err := c.Digests(ctx, dirs)
	if err != nil {
		return nil, err
	}
	for i, dir := range dirs {
		holders, err := r.holders(ctx, c, dir, digests[i])
		for _, holder := range holders {
			err = cmp.Or(err, r.Blame(ctx, wire.Blame{Brick: holder.BrickRef, Directory: dir, Slot: r.Slot.Name}))
		}
		if failure = cmp.Or(failure, err); err == nil && len(holders) > 0 {
			confessed = append(confessed, dir)
		}
	}
	return confessed, failure
}

// most reports whether so many bricks leave too few for the quorum of a removal.
func (r Return) most(bricks int) bool { return 2*bricks > len(r.Subvol.WithoutQueued().Slots) }

// comparison is of this brick, which comes first, and the others that answer.
func (r Return) comparison(ctx context.Context) Comparison {
	c := Comparison{Subvol: state.Subvol{Slots: []state.Slot{r.Slot}}}
	c.Ask = func(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error) {
		if q.Brick == r.Slot.BrickRef {
			return ReadNames(ctx, r.Brick, q)
		}
		return r.Ask(ctx, q)
	}
	others := slices.DeleteFunc(r.Subvol.Joined(), func(s state.Slot) bool { return s.ID == r.Slot.ID || s.Stale })
	for i, other := range others {
		if !r.most(len(c.Subvol.Slots) - 1 + len(others[i:])) {
			break
		}
		if _, err := r.Ask(ctx, wire.NameQuery{Brick: other.BrickRef}); err == nil {
			c.Subvol.Slots = append(c.Subvol.Slots, other)
		}
	}
	return c
}

// holders returns the bricks that have a name of dir which this one has lost.
func (r Return) holders(ctx context.Context, c Comparison, dir uuid.UUID, digests []wire.DirectoryDigest) (holders []state.Slot, _ error) {
	if r.most(votes(digests, digests[0])) {
		return nil, nil
	}
	err := c.Rows(ctx, dir, digests, func(rows []EntryRow) error {
		for _, d := range rows {
			for _, place := range r.outvoting(d.GFIDs, 0) {
				if slot := c.Subvol.Slots[place]; !slices.Contains(holders, slot) {
					holders = append(holders, slot)
				}
			}
		}
		return nil
	})
	return holders, err
}

// outvoting takes where a name leads on each brick. It returns the places of the
// majority that has it, if the brick at the place lacking does not.
func (r Return) outvoting(ids []uuid.UUID, lacking int) (places []int) {
	for place, id := range ids {
		if id != uuid.Nil && id != ids[lacking] && r.most(votes(ids, id)) {
			places = append(places, place)
		}
	}
	return places
}

// EachMarked visits the entries of a replica's backlog. One that cannot be read
// is the source of no heal, and comes with no marks.
func EachMarked(ctx context.Context, brick string, visit func(gfid uuid.UUID, m Marks) error) error {
	index := XattropIndex(brick)
	return EachIndexed(ctx, index, func() bool { return true }, func(gfid uuid.UUID) error {
		m, err := ReadMarks(brick, gfid)
		if err != nil {
			m = Marks{}
		}
		return visit(gfid, m)
	})
}

// BlameNames has a replica blame a slot for all the names of a directory. The
// mark is on disk when it returns.
func BlameNames(brick string, b wire.Blame) error {
	return InDirectory(brick, b.Directory, func(path string) error {
		if _, err := RaiseCounters(path+"/.", replicaPrefix+b.Slot, []bool{true, false, true}, 4); err != nil {
			return fmt.Errorf("mark the directory %s: %w", b.Directory, err)
		}
		backlog := IndexWriter{Brick: brick}
		if err := backlog.Add(b.Directory); err != nil {
			return err
		}
		return errors.Join(Sync(path), Sync(filepath.Dir(backlog.last)))
	})
}
