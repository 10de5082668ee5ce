package heal

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// A replica can lose a name while it blames nobody, and become the directory's
// source later. An fsync on it would have saved the name, so a synced file that it
// lost blames it, and is in the others' backlogs. The names on the way to such a
// file are exposed until a heal has reached it.

// unprotectedTimeout is how long a brick reads its backlog, while a start waits.
const unprotectedTimeout = 3 * time.Second

var ErrLongBacklog = errors.New("a backlog is too long to compare all its names")

// GuardBacklogs has each replica, running or not, blamed for the directories in
// which it lacks an exposed name that most bricks have. GlusterFS heals only while
// all bricks run, so the last to start does this in time for the others. It does
// nothing if too few answer. It returns those directories, and the first error
// that it went past.
func (r Return) GuardBacklogs(ctx context.Context) (guarded []uuid.UUID, failure error) {
	if _, err := os.Lstat(handleOf(r.Brick, uuid.UUID{15: 1})); err != nil {
		return nil, nil //nolint:nilerr // A brick that has never served has no names to compare.
	}
	c := r.comparison(ctx)
	if !r.most(len(c.Subvol.Slots) - 1) {
		return nil, nil
	}
	names, failure := unprotectedEntriesOfAll(ctx, c)
	made := map[wire.Blame]bool{}
	for batch := range slices.Chunk(names, NameBatch) {
		blames, err := r.blamesDue(ctx, c, batch)
		if failure = cmp.Or(failure, err); ctx.Err() != nil {
			return guarded, ctx.Err()
		}
		for _, b := range blames {
			if ctx.Err() != nil {
				return guarded, ctx.Err()
			} else if made[b] {
				continue
			}
			made[b], err = true, r.blame(ctx, b)
			if failure = cmp.Or(failure, err); err == nil && !slices.Contains(guarded, b.Directory) {
				guarded = append(guarded, b.Directory)
			}
		}
	}
	return guarded, failure
}

// unprotectedEntriesOfAll joins the lists of the bricks that give one, and returns the first error
// that it went past.
func unprotectedEntriesOfAll(ctx context.Context, c Comparison) (_ []wire.Name, failure error) {
	var all NameList
	for _, slot := range c.Subvol.Slots {
		a, err := c.Ask(ctx, wire.NameQuery{Brick: slot.BrickRef, Exposed: true})
		if err != nil {
			failure = cmp.Or(failure, fmt.Errorf("read the backlog of %s: %w", slot.Name, err))
			continue
		}
		if all.Add(a.Exposed...); a.MoreExposed {
			failure = cmp.Or(failure, ErrLongBacklog)
		}
	}
	return all.Names, failure
}

// NameList has each name once, in the order of its first adding.
type NameList struct {
	Names []wire.Name
	has   map[NameKey]bool
}

type NameKey struct {
	directory uuid.UUID
	base      string
}

func (l *NameList) Add(names ...wire.Name) {
	if l.has == nil {
		l.has = map[NameKey]bool{}
	}
	for _, name := range names {
		if key := (NameKey{name.Directory, string(name.Base)}); !l.has[key] {
			l.Names, l.has[key] = append(l.Names, name), true
		}
	}
}

func (r Return) blame(ctx context.Context, b wire.Blame) error {
	if b.Brick == r.Slot.BrickRef {
		return BlameNames(r.Brick, b)
	}
	return r.Blame(ctx, b)
}

// blamesDue looks twice at a name that calls for blame. The bricks are read one by
// one, so a removal between two of them looks like a loss.
func (r Return) blamesDue(ctx context.Context, c Comparison, names []wire.Name) (blames []wire.Blame, _ error) {
	for range 2 {
		leads, err := c.GFIDs(ctx, names)
		if err != nil {
			return nil, err
		}
		var disputed []wire.Name
		blames = nil
		for i, name := range names {
			if due := r.blamesFor(c.Subvol.Slots, name, leads[i]); len(due) > 0 {
				disputed, blames = append(disputed, name), append(blames, due...)
			}
		}
		names = disputed
	}
	if !r.Running {
		return blames, nil
	}
	marks, err := c.Changes(ctx, Column(blames, func(b wire.Blame) uuid.UUID { return b.Directory }))
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(blames, func(b wire.Blame) bool {
		return slices.ContainsFunc(marks[b.Directory], func(m wire.EntryChanges) bool { return m.Dirty || len(m.Blames) > 0 })
	}), nil
}

// blamesFor takes where a name leads on each slot.
func (r Return) blamesFor(slots []state.Slot, name wire.Name, ids []uuid.UUID) (blames []wire.Blame) {
	for lacking, slot := range slots {
		for _, holder := range r.outvoting(ids, lacking) {
			blames = append(blames, wire.Blame{Brick: slots[holder].BrickRef, Directory: name.Directory, Slot: slot.Name})
		}
	}
	return blames
}

// unprotectedEntries lists a replica's exposed names, each after those above it. It stops
// at the limit, or when its patience ends, and then reports that there are more.
func unprotectedEntries(ctx context.Context, brick string, limit int, patience time.Duration) (names []wire.Name, more bool, _ error) {
	e := unprotectedScan{brick: brick, ancestors: map[ancestor]*ancestorMarks{}}
	end := time.Now().Add(patience)
	err := EachMarked(ctx, brick, func(gfid uuid.UUID, m Marks) error {
		for _, slot := range m.Blames {
			e.add(gfid, slot)
		}
		if len(e.found.Names) > limit || time.Now().After(end) {
			return ErrLongBacklog
		}
		return nil
	})
	if errors.Is(err, ErrLongBacklog) {
		return e.found.Names[:min(limit, len(e.found.Names))], true, nil
	}
	return e.found.Names, false, err
}

// unprotectedScan is the state of one reading of a backlog.
type unprotectedScan struct {
	brick     string
	found     NameList
	ancestors map[ancestor]*ancestorMarks
}

// ancestor is a directory above something that blames a slot.
type ancestor struct {
	directory uuid.UUID
	slot      string
}

type ancestorMarks struct {
	// parked is set for parkingDir and all below it.
	parked bool
	// behind is set if the directory blames the slot for names.
	behind bool
}

// add lists the names that lead to a file or directory, and reports whether it is parked.
func (e *unprotectedScan) add(gfid uuid.UUID, slot string) (parked bool) {
	for _, name := range namesLeadingTo(e.brick, gfid) {
		above := e.above(ancestor{name.Directory, slot})
		parked = above.parked || (name.Directory == uuid.UUID{15: 1} && bytes.HasPrefix(name.Base, []byte(parkingDir)))
		// More blame for a name that is to be healed would only make that heal read the whole directory.
		if known := above.behind && listedForHeal(e.brick, name); !parked && !known {
			e.found.Add(name)
		}
	}
	return parked
}

func (e *unprotectedScan) above(w ancestor) *ancestorMarks {
	if e.ancestors[w] == nil {
		m, _ := ReadMarks(e.brick, w.directory)
		found := &ancestorMarks{behind: slices.Contains(m.Kinds.Entries, w.slot)}
		e.ancestors[w] = found // first, so that handles which form a ring end the climb
		found.parked = e.add(w.directory, w.slot)
	}
	return e.ancestors[w]
}

// namesLeadingTo has none for the root, or for what has just been removed.
func namesLeadingTo(brick string, gfid uuid.UUID) []wire.Name {
	handle := handleOf(brick, gfid)
	attributes, _ := ListAttributes(handle)
	if names := NotedNames(handle, attributes); len(names) > 0 {
		return names
	}
	target, _ := os.Readlink(handle)
	if parent, base, ok := ParseDirectoryHandle(target); ok {
		return []wire.Name{{Directory: parent, Base: []byte(base)}}
	}
	return nil
}

// listedForHeal reports whether a change of the name is known to have missed some slot.
func listedForHeal(brick string, name wire.Name) bool {
	_, err := os.Lstat(filepath.Join(notesOf(brick, name.Directory), string(name.Base)))
	return err == nil
}
