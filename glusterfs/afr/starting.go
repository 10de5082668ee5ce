package afr

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// A power cut can take a new name from a replica after the create was answered.
// The others then blame it for the file's writes, but not for the directory. If
// it blames them there, for something earlier or later, a heal takes it for the
// source and removes the file from the bricks on which a client has synced it.

// StartingReplica is a replica that is about to start, so that no heal can reach it yet.
type StartingReplica struct {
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

// BlameLostEntries has the other replicas blame this one for each directory in which it
// blames any, and lacks a name that most bricks have. That is what they would have
// noted had the create missed it. It returns those directories, and the first
// error that it went past.
func (r StartingReplica) BlameLostEntries(ctx context.Context) (blamed []uuid.UUID, failure error) {
	if !r.most(len(r.Subvol.WithoutQueued().Slots) - 1) {
		return nil, nil
	}
	var c compare.Comparison
	var due []uuid.UUID
	compareBatch := func() error {
		found, err := r.blameLostIn(ctx, c, due)
		blamed, due = append(blamed, found...), nil
		return err
	}
	err := ondisk.EachMarked(ctx, r.Brick, func(gfid uuid.UUID, m ondisk.Marks) error {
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
		if len(due) >= compare.DirectoryBatch {
			failure = cmp.Or(failure, compareBatch())
		}
		return nil
	})
	if len(due) > 0 {
		failure = cmp.Or(failure, compareBatch())
	}
	return blamed, cmp.Or(failure, err)
}

// blameLostIn is BlameLostEntries for some directories.
func (r StartingReplica) blameLostIn(ctx context.Context, c compare.Comparison, dirs []uuid.UUID) (blamed []uuid.UUID, failure error) {
	digests, err := c.Digests(ctx, dirs)
	if err != nil {
		return nil, err
	}
	for i, dir := range dirs {
		holders, err := r.holders(ctx, c, dir, digests[i])
		for _, holder := range holders {
			err = cmp.Or(err, r.Blame(ctx, wire.Blame{Brick: holder.BrickRef, Directory: dir, Slot: r.Slot.Name}))
		}
		failure = cmp.Or(failure, err)
		if err == nil && len(holders) > 0 {
			blamed = append(blamed, dir)
		}
	}
	return blamed, failure
}

// most reports whether so many bricks leave too few for the quorum of a removal.
func (r StartingReplica) most(bricks int) bool {
	return quorum.Majority(bricks, len(r.Subvol.WithoutQueued().Slots))
}

// comparison is of this brick, which comes first, and the others that answer.
func (r StartingReplica) comparison(ctx context.Context) compare.Comparison {
	c := compare.Comparison{Subvol: state.Subvol{Slots: []state.Slot{r.Slot}}}
	c.Ask = func(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error) {
		if q.Brick == r.Slot.BrickRef {
			return compare.ReadNames(ctx, r.Brick, q)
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
func (r StartingReplica) holders(
	ctx context.Context, c compare.Comparison, dir uuid.UUID, digests []wire.DirectoryDigest,
) (holders []state.Slot, _ error) {
	if r.most(quorum.Votes(digests, digests[0])) {
		return nil, nil
	}
	err := c.Rows(ctx, dir, digests, func(rows []compare.EntryRow) error {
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
func (r StartingReplica) outvoting(ids []uuid.UUID, lacking int) (places []int) {
	for place, id := range ids {
		if id != uuid.Nil && id != ids[lacking] && r.most(quorum.Votes(ids, id)) {
			places = append(places, place)
		}
	}
	return places
}
