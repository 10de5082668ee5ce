package afr

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// A replica can lose a name while it blames nobody, and become the directory's
// source later. An fsync on it would have saved the name, so a synced file that it
// lost blames it, and is in the others' backlogs. The names on the way to such a
// file are unprotected until a heal has reached it.

// ProtectEntries has each replica, running or not, blamed for the directories in
// which it lacks an unprotected name that most bricks have. GlusterFS heals only while
// all bricks run, so the last to start does this in time for the others. It does
// nothing if too few answer. It returns those directories, and the first error
// that it went past.
func (r StartingReplica) ProtectEntries(ctx context.Context) (protected []uuid.UUID, failure error) {
	if _, err := os.Lstat(ondisk.HandlePath(r.Brick, ondisk.RootGFID())); err != nil {
		return nil, nil //nolint:nilerr // A brick that has never served has no names to compare.
	}
	c := r.comparison(ctx)
	if !r.most(len(c.Subvol.Slots) - 1) {
		return nil, nil
	}
	names, failure := unprotectedEntriesOfAll(ctx, c)
	made := map[wire.Blame]bool{}
	for batch := range slices.Chunk(names, compare.NameBatch) {
		blames, err := r.blamesDue(ctx, c, batch)
		failure = cmp.Or(failure, err)
		if ctx.Err() != nil {
			return protected, ctx.Err()
		}
		for _, b := range blames {
			if ctx.Err() != nil {
				return protected, ctx.Err()
			} else if made[b] {
				continue
			}
			made[b], err = true, r.blame(ctx, b)
			failure = cmp.Or(failure, err)
			if err == nil && !slices.Contains(protected, b.Directory) {
				protected = append(protected, b.Directory)
			}
		}
	}
	return protected, failure
}

// unprotectedEntriesOfAll joins the lists of the bricks that give one, and returns the first error
// that it went past.
func unprotectedEntriesOfAll(ctx context.Context, c compare.Comparison) (_ []wire.Name, failure error) {
	var all compare.NameList
	for _, slot := range c.Subvol.Slots {
		a, err := c.Ask(ctx, wire.NameQuery{Brick: slot.BrickRef, Unprotected: true})
		if err != nil {
			failure = cmp.Or(failure, fmt.Errorf("read the backlog of %s: %w", slot.Name, err))
			continue
		}
		all.Add(a.Unprotected...)
		if a.MoreUnprotected {
			failure = cmp.Or(failure, compare.ErrLongBacklog)
		}
	}
	return all.Names, failure
}

func (r StartingReplica) blame(ctx context.Context, b wire.Blame) error {
	if b.Brick == r.Slot.BrickRef {
		return BlameNames(r.Brick, b)
	}
	return r.Blame(ctx, b)
}

// blamesDue looks twice at a name that calls for blame. The bricks are read one by
// one, so a removal between two of them looks like a loss.
func (r StartingReplica) blamesDue(ctx context.Context, c compare.Comparison, names []wire.Name) (blames []wire.Blame, _ error) {
	for range 2 {
		gfids, err := c.GFIDs(ctx, names)
		if err != nil {
			return nil, err
		}
		var disputed []wire.Name
		blames = nil
		for i, name := range names {
			if due := r.blamesFor(c.Subvol.Slots, name, gfids[i]); len(due) > 0 {
				disputed, blames = append(disputed, name), append(blames, due...)
			}
		}
		names = disputed
	}
	if !r.Running {
		return blames, nil
	}
	marks, err := c.Changes(ctx, compare.Column(blames, func(b wire.Blame) uuid.UUID { return b.Directory }))
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(blames, func(b wire.Blame) bool {
		return slices.ContainsFunc(marks[b.Directory], func(m wire.EntryChanges) bool { return m.Dirty || len(m.Blames) > 0 })
	}), nil
}

// blamesFor takes where a name leads on each slot.
func (r StartingReplica) blamesFor(slots []state.Slot, name wire.Name, ids []uuid.UUID) (blames []wire.Blame) {
	for lacking, slot := range slots {
		for _, holder := range r.outvoting(ids, lacking) {
			blames = append(blames, wire.Blame{Brick: slots[holder].BrickRef, Directory: name.Directory, Slot: slot.Name})
		}
	}
	return blames
}
