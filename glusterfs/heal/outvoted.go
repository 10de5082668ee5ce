package heal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
)

// A power cut can take a new name from a replica after the create was answered.
// The others then blame it for the file's writes, but not for the directory. If
// it blames them there, for something earlier, a heal takes it for the source and
// removes the file from the bricks on which a client has synced it.

// Return is a replica that is about to start, so that no heal can reach it yet.
type Return struct {
	Brick  string
	Slot   state.Slot
	Subvol state.Subvol
	// Ask and Blame reach the other bricks.
	Ask   func(ctx context.Context, q state.NameQuery) (state.NameAnswer, error)
	Blame func(ctx context.Context, b state.Blame) error
}

// Confess has the other replicas blame this one for each directory in which it
// blames any, and lacks a name that most bricks have. That is what they would have
// noted had the create missed it. It returns those directories. With too few
// bricks in reach it does nothing, since this one may be needed for a quorum.
func (r Return) Confess(ctx context.Context) (confessed []uuid.UUID, err error) {
	var c Comparison
	err = eachAccusation(ctx, r.Brick, func(gfid uuid.UUID, isDir bool) (bool, error) {
		if c.Ask == nil {
			c = r.comparison(ctx)
		}
		if !r.most(len(c.Subvol.Slots) - 1) {
			return false, nil
		} else if !isDir {
			return true, nil
		}
		holders, err := r.holders(ctx, c, gfid)
		if len(holders) > 0 {
			confessed = append(confessed, gfid)
		}
		for _, holder := range holders {
			err = errors.Join(err, r.Blame(ctx, state.Blame{Brick: holder.BrickRef, Directory: gfid, Slot: r.Slot.Name}))
		}
		return true, err
	})
	return confessed, err
}

// most reports whether so many bricks leave too few for the quorum of a removal.
func (r Return) most(bricks int) bool { return 2*bricks > len(r.Subvol.WithoutQueued().Slots) }

// comparison is of this brick, which comes first, and the others that answer.
func (r Return) comparison(ctx context.Context) Comparison {
	c := Comparison{Subvol: state.Subvol{Slots: []state.Slot{r.Slot}}}
	c.Ask = func(ctx context.Context, q state.NameQuery) (state.NameAnswer, error) {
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
		if _, err := r.Ask(ctx, state.NameQuery{Brick: other.BrickRef}); err == nil {
			c.Subvol.Slots = append(c.Subvol.Slots, other)
		}
	}
	return c
}

// holders returns the bricks that have a name of dir which this one has lost.
func (r Return) holders(ctx context.Context, c Comparison, dir uuid.UUID) (holders []state.Slot, _ error) {
	digests, err := c.digests(ctx, []uuid.UUID{dir})
	if err != nil || r.most(votes(digests[0], digests[0][0])) {
		return nil, err
	}
	err = c.rows(ctx, dir, digests[0], func(rows []dispute) error {
		for _, d := range rows {
			for place, id := range d.ids {
				if slot := c.Subvol.Slots[place]; id != uuid.Nil && id != d.ids[0] && r.most(votes(d.ids, id)) && !slices.Contains(holders, slot) {
					holders = append(holders, slot)
				}
			}
		}
		return nil
	})
	return holders, err
}

// eachAccusation visits the entries of a replica's backlog that blame a slot, for
// as long as visit reports true.
func eachAccusation(ctx context.Context, brick string, visit func(gfid uuid.UUID, isDir bool) (bool, error)) error {
	index, err := os.Open(filepath.Join(brick, ".glusterfs", "indices", "xattrop"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer index.Close()
	for ctx.Err() == nil {
		names, err := index.Readdirnames(256)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for _, name := range names {
			gfid, isEntry := parseGFID(name)
			if !isEntry {
				continue
			}
			// What cannot be read is the source of no heal.
			if m, err := readMarks(brick, gfid); err != nil || len(m.blames) == 0 {
				continue
			} else if more, err := visit(gfid, !m.listed.IsZero()); err != nil || !more {
				return err
			}
		}
	}
	return ctx.Err()
}

// BlameNames has a replica blame a slot for all the names of a directory. The
// mark is on disk when it returns.
func BlameNames(brick string, b state.Blame) error {
	return inDirectory(brick, b.Directory, func(path string) error {
		if _, err := raise(path+"/.", replicaPrefix+b.Slot, []bool{true, false, true}, 4); err != nil {
			return fmt.Errorf("mark the directory %s: %w", b.Directory, err)
		}
		backlog := enlister{brick: brick}
		if err := backlog.add(b.Directory); err != nil {
			return err
		}
		return errors.Join(flush(path), flush(filepath.Dir(backlog.last)))
	})
}
