package ec

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// suspectPauses is how many pauses a suspect waits for others, to share one with
// them. Health does not show a file until it is marked.
const suspectPauses = 10

// records is the versions and size of a file on each brick.
type records []wire.FragmentRecord

func (r records) differ() bool { return !quorum.Unanimous(r) }

// MarkBehind puts into the backlog the files and directories whose records differ
// from brick to brick, and returns how many had no mark on this one. A heal clears
// the marks of its sources and syncs nothing, so a power cut can take all of it from
// the brick that it healed. And a client that reaches all bricks marks no directory,
// so a brick that ends between a change and its version stays behind. It returns
// ErrUnwanted once wanted reports false.
func MarkBehind(ctx context.Context, c compare.Comparison, wanted func() bool) (int, error) {
	s := recordScan{Comparison: c, backlog: ondisk.IndexWriter{Brick: c.Brick}}
	var failure error
	err := ondisk.EachHandle(c.Brick, func() bool { return failure == nil && wanted() }, func(gfid uuid.UUID) error {
		s.due = append(s.due, gfid)
		if len(s.due) >= compare.NameBatch && failure == nil {
			failure = s.scanBatch(ctx)
		}
		return nil
	})
	if err = cmp.Or(failure, err); err == nil {
		err = s.scanBatch(ctx)
	}
	if err == nil {
		err = s.confirm(ctx)
	}
	return s.found, err
}

// readRecords gives none for a file that some brick lacks: that is a matter of names.
func readRecords(ctx context.Context, c compare.Comparison, files []uuid.UUID) (found []records, _ error) {
	for batch := range slices.Chunk(files, compare.NameBatch) {
		answers, err := c.AskAll(ctx, wire.NameQuery{Records: batch})
		if err != nil {
			return nil, err
		}
		for i := range batch {
			var file records
			if !slices.ContainsFunc(answers, func(a wire.NameAnswer) bool { return a.Records[i] == nil }) {
				file = compare.Column(answers, func(a wire.NameAnswer) wire.FragmentRecord { return *a.Records[i] })
			}
			found = append(found, file)
		}
	}
	return found, nil
}

// recordScan is the state of one walk.
type recordScan struct {
	compare.Comparison
	backlog ondisk.IndexWriter
	due     []uuid.UUID
	// suspects differed at one look, as in seen. So does a file that is being written.
	suspects []uuid.UUID
	seen     []records
	// since is when the first of the suspects was seen.
	since time.Time
	found int
}

func (s *recordScan) scanBatch(ctx context.Context) error {
	if len(s.suspects) == 0 {
		s.since = time.Now()
	}
	seen, err := readRecords(ctx, s.Comparison, s.due)
	if err != nil {
		return err
	}
	for i, gfid := range s.due {
		if seen[i].differ() {
			s.suspects, s.seen = append(s.suspects, gfid), append(s.seen, seen[i])
		}
	}
	s.due = nil
	if len(s.suspects) < compare.PartSize && time.Since(s.since) < suspectPauses*s.Pause {
		return nil
	}
	return s.confirm(ctx)
}

// confirm marks the suspects that still differ in the same way.
func (s *recordScan) confirm(ctx context.Context) error {
	if len(s.suspects) == 0 {
		return nil
	}
	unchanged, err := compare.LookAgain(ctx, s.Pause, s.seen, func() ([]records, error) {
		return readRecords(ctx, s.Comparison, s.suspects)
	})
	if err != nil {
		return err
	}
	for _, i := range unchanged {
		unmarked, err := s.mark(s.suspects[i])
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		} else if unmarked {
			s.found++
		}
	}
	s.suspects, s.seen = nil, nil
	return nil
}

func (s *recordScan) mark(gfid uuid.UUID) (unmarked bool, _ error) {
	if isDir, err := ondisk.IsDirectoryHandle(s.Brick, gfid); err != nil {
		return false, err
	} else if !isDir {
		return markFragment(&s.backlog, gfid)
	}
	was, err := MarkDirectory(&s.backlog, gfid)
	return !was, err
}
