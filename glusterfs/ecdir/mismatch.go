// Package ecdir keeps the names in a dispersed subvolume's directories the same on all
// its bricks, without letting a heal remove a file that can be saved.
//
// Throughout, k is the number of data bricks, and a place is a slot's position in its subvolume.
package ecdir

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ec"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// The marks of a dispersed directory do not prove that its names are the same on
// all bricks. GlusterFS clears them even if its heal stopped halfway, as when the
// healer's graph is dropped. It makes none for a change that reached too few
// bricks, and syncs no name. So the names are compared, and a directory that
// differs is marked. GlusterFS then makes or removes names, under its own locks.

// MarkMismatched puts into the backlog the directories whose names differ from brick
// to brick, and returns them, each with whether it had a mark by then: a brick can
// miss a change during the walk. It marks none if their heal would destroy a file.
// It returns ErrUnwanted once wanted reports false.
func MarkMismatched(ctx context.Context, c compare.Comparison, wanted func() bool) (map[uuid.UUID]bool, error) {
	if answers, err := c.AskAll(ctx, wire.NameQuery{Healing: true}); err != nil {
		return nil, err
	} else if slices.ContainsFunc(answers, func(a wire.NameAnswer) bool { return a.Healing }) {
		return nil, errors.New("a brick still has directories to heal")
	}
	s := entryScan{Comparison: c, foreign: map[uuid.UUID]bool{}, partial: map[uuid.UUID]bool{}, unlike: map[uuid.UUID]bool{}}
	var failure error
	err := ondisk.EachHandle(c.Brick, func() bool { return failure == nil && wanted() }, func(gfid uuid.UUID) error {
		if isDir, err := ondisk.IsDirectoryHandle(c.Brick, gfid); err != nil || failure != nil {
			return err
		} else if isDir {
			s.due = append(s.due, gfid)
			if len(s.due) >= compare.DirectoryBatch {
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
	backlog := ondisk.IndexWriter{Brick: c.Brick}
	marked := map[uuid.UUID]bool{}
	for gfid := range s.unlike {
		was, markErr := ec.MarkDirectory(&backlog, gfid)
		marked[gfid], err = was, errors.Join(err, markErr)
	}
	return marked, err
}

// entryScan is the state of one walk.
type entryScan struct {
	compare.Comparison
	// due has the directories that are yet to be compared.
	due []uuid.UUID
	// foreign has those that were found on other bricks only.
	foreign map[uuid.UUID]bool
	// suspects differed at one look. The bricks are read one by one, so a change
	// that is under way does that too.
	suspects []compare.EntryRow
	// partial has the directories that some brick lacks. The heal of the parent marks them.
	partial map[uuid.UUID]bool
	unlike  map[uuid.UUID]bool
}

// scanBatch adds to the suspects from some of the directories that are due.
func (s *entryScan) scanBatch(ctx context.Context) error {
	n := min(len(s.due), compare.DirectoryBatch)
	dirs := s.due[:n]
	s.due = s.due[n:]
	digests, err := s.Digests(ctx, dirs)
	if err != nil {
		return err
	}
	for i, dir := range dirs {
		if quorum.Unanimous(digests[i]) {
			continue
		}
		s.partial[dir] = slices.Contains(digests[i], wire.DirectoryDigest{})
		if err := s.Rows(ctx, dir, digests[i], func(rows []compare.EntryRow) error {
			s.suspects = append(s.suspects, slices.DeleteFunc(rows, compare.EntryRow.Unanimous)...)
			if len(s.suspects) < compare.PartSize {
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
	names := compare.Column(s.suspects, func(d compare.EntryRow) wire.Name { return d.Name })
	seen := compare.Column(s.suspects, func(d compare.EntryRow) []uuid.UUID { return d.GFIDs })
	unchanged, err := compare.LookAgain(ctx, s.Pause, seen, func() ([][]uuid.UUID, error) { return s.GFIDs(ctx, names) })
	if err != nil {
		return err
	}
	var losses []loss
	for _, i := range unchanged {
		d := s.suspects[i]
		if !s.partial[d.Directory] {
			s.unlike[d.Directory] = true
		}
		losses = append(losses, outvotedIn(d, s.Subvol.DataBricks())...)
		// The heal goes on into a directory that the walk does not meet.
		for _, dir := range d.Dirs {
			if _, err := ondisk.Resolve(s.Brick, dir); err != nil && !s.foreign[dir] {
				s.foreign[dir], s.due = true, append(s.due, dir)
			}
		}
	}
	s.suspects = nil
	return checkHealIsSafe(ctx, s.Comparison, losses)
}
