package heal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// The marks of a dispersed directory do not prove that its names are the same on
// all bricks. GlusterFS clears them even if its heal stopped halfway, as when the
// healer's graph is dropped. It makes none for a change that reached too few
// bricks, and syncs no name. So the names are compared, and a directory that
// differs is marked. GlusterFS then makes or removes names, under its own locks.

const (
	// DirectoryBatch is the number of directories in one question to a brick.
	DirectoryBatch = 100
	// PartSize is about the most names that are held at a time.
	PartSize = 20_000
)

// Comparison holds the directories of a disperse brick against the other bricks'.
type Comparison struct {
	// Brick is the directory of the brick that gets the marks.
	Brick  string
	Subvol state.Subvol
	Ask    func(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error)
	// Pause is far longer than a change takes to reach all bricks.
	Pause time.Duration
}

// MarkUnlike puts into the backlog the directories whose names differ from brick
// to brick, and returns them, each with whether it had a mark by then: a brick can
// miss a change during the walk. It marks none if their heal would destroy a file.
// It returns ErrUnwanted once wanted reports false.
func (c Comparison) MarkUnlike(ctx context.Context, wanted func() bool) (map[uuid.UUID]bool, error) {
	if answers, err := c.AskAll(ctx, wire.NameQuery{Healing: true}); err != nil {
		return nil, err
	} else if slices.ContainsFunc(answers, func(a wire.NameAnswer) bool { return a.Healing }) {
		return nil, errors.New("a brick still has directories to heal")
	}
	s := entryScan{Comparison: c, foreign: map[uuid.UUID]bool{}, partial: map[uuid.UUID]bool{}, unlike: map[uuid.UUID]bool{}}
	var failure error
	err := EachHandle(c.Brick, func() bool { return failure == nil && wanted() }, func(gfid uuid.UUID) error {
		if isDir, err := IsDirectoryHandle(c.Brick, gfid); err != nil || failure != nil {
			return err
		} else if isDir {
			if s.due = append(s.due, gfid); len(s.due) >= DirectoryBatch {
				failure = s.scanBatch(ctx)
			}
		}
		return nil
	})
	for err = cmp.Or(failure, err); err == nil && len(s.due)+len(s.suspects) > 0; {
		if len(s.due) > 0 {
			err = s.scanBatch(ctx)
		} else {
			err = s.confirm(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	// Only now: the heal of one directory can take the files of another.
	backlog := IndexWriter{Brick: c.Brick}
	marked := map[uuid.UUID]bool{}
	for gfid := range s.unlike {
		was, markErr := MarkDirectory(&backlog, gfid)
		marked[gfid], err = was, errors.Join(err, markErr)
	}
	return marked, err
}

// AskAll returns the answers in the order of the slots.
func (c Comparison) AskAll(ctx context.Context, q wire.NameQuery) (answers []wire.NameAnswer, _ error) {
	for _, slot := range c.Subvol.Slots {
		q.Brick = slot.BrickRef
		a, err := c.Ask(ctx, q)
		if err != nil {
			return nil, fmt.Errorf("read the names of %s: %w", slot.Name, err)
		} else if len(a.Digests) != len(q.Digests) || len(a.IDs) != len(q.IDs) || len(a.Names) != len(q.Names) ||
			len(a.Records) != len(q.Records) || len(a.Changes) != len(q.Changes) {
			return nil, fmt.Errorf("%s gave an incomplete answer on its names", slot.Name)
		}
		answers = append(answers, a)
	}
	return answers, nil
}

// Rows visits the names of a directory, a part at a time.
func (c Comparison) Rows(ctx context.Context, dir uuid.UUID, digests []wire.DirectoryDigest, visit func([]EntryRow) error) error {
	parts := partsFor(digests)
	for part := range parts {
		answers, err := c.AskAll(ctx, wire.NameQuery{Entries: wire.DirectoryPart{Directory: dir, Part: part, Of: parts}})
		if err != nil {
			return err
		}
		if err := visit(tabulate(dir, Column(answers, func(a wire.NameAnswer) []wire.Entry { return a.Entries }))); err != nil {
			return err
		}
	}
	return nil
}

// Digests returns those of each directory on each brick.
func (c Comparison) Digests(ctx context.Context, dirs []uuid.UUID) (found [][]wire.DirectoryDigest, _ error) {
	answers, err := c.AskAll(ctx, wire.NameQuery{Digests: dirs})
	if err != nil {
		return nil, err
	}
	for i := range dirs {
		found = append(found, Column(answers, func(a wire.NameAnswer) wire.DirectoryDigest { return a.Digests[i] }))
	}
	return found, nil
}

// GFIDs returns where each name leads on each brick.
func (c Comparison) GFIDs(ctx context.Context, names []wire.Name) (found [][]uuid.UUID, _ error) {
	for batch := range slices.Chunk(names, NameBatch) {
		answers, err := c.AskAll(ctx, wire.NameQuery{IDs: batch})
		if err != nil {
			return nil, err
		}
		for i := range batch {
			found = append(found, Column(answers, func(a wire.NameAnswer) uuid.UUID { return a.IDs[i] }))
		}
	}
	return found, nil
}

// entryScan is the state of one walk.
type entryScan struct {
	Comparison
	// due has the directories that are yet to be compared.
	due []uuid.UUID
	// foreign has those that were found on other bricks only.
	foreign map[uuid.UUID]bool
	// suspects differed at one look. The bricks are read one by one, so a change
	// that is under way does that too.
	suspects []EntryRow
	// partial has the directories that some brick lacks. The heal of the parent marks them.
	partial map[uuid.UUID]bool
	unlike  map[uuid.UUID]bool
}

// scanBatch adds to the suspects from some of the directories that are due.
func (s *entryScan) scanBatch(ctx context.Context) error {
	n := min(len(s.due), DirectoryBatch)
	dirs := s.due[:n]
	s.due = s.due[n:]
	digests, err := s.Digests(ctx, dirs)
	if err != nil {
		return err
	}
	for i, dir := range dirs {
		if votes(digests[i], digests[i][0]) == len(digests[i]) {
			continue
		}
		s.partial[dir] = slices.Contains(digests[i], wire.DirectoryDigest{})
		if err := s.Rows(ctx, dir, digests[i], func(rows []EntryRow) error {
			if s.suspects = append(s.suspects, slices.DeleteFunc(rows, EntryRow.Unanimous)...); len(s.suspects) < PartSize {
				return nil
			}
			return s.confirm(ctx)
		}); err != nil {
			return err
		}
	}
	return nil
}

// confirm looks at the suspects again, and notes the directories of those that
// still differ in the same way.
func (s *entryScan) confirm(ctx context.Context) error {
	select {
	case <-time.After(s.Pause):
	case <-ctx.Done():
		return ctx.Err()
	}
	leads, err := s.GFIDs(ctx, Column(s.suspects, func(d EntryRow) wire.Name { return d.Name }))
	if err != nil {
		return err
	}
	var losses []loss
	for i, d := range s.suspects {
		if !slices.Equal(d.GFIDs, leads[i]) {
			continue
		}
		if !s.partial[d.Directory] {
			s.unlike[d.Directory] = true
		}
		losses = append(losses, outvotedIn(d, s.Subvol.DataBricks())...)
		// The heal goes on into a directory that the walk does not meet.
		for _, dir := range d.Dirs {
			if _, err := Resolve(s.Brick, dir); err != nil && !s.foreign[dir] {
				s.foreign[dir], s.due = true, append(s.due, dir)
			}
		}
	}
	s.suspects = nil
	return checkHealIsSafe(ctx, s.Comparison, losses)
}

// MarkDirectory leaves on a directory what a create that missed a brick leaves.
func MarkDirectory(backlog *IndexWriter, gfid uuid.UUID) (was bool, err error) {
	err = InDirectory(backlog.Brick, gfid, func(path string) (err error) {
		if was, err = RaiseCounters(path+"/.", disperseDirty, []bool{true, false}, 8); err != nil {
			return fmt.Errorf("mark the directory %s: %w", gfid, err)
		}
		return backlog.Add(gfid)
	})
	return was, err
}
