package heal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/state"
)

// The marks of a dispersed directory do not prove that its names are the same on
// all bricks. GlusterFS clears them even if its heal stopped halfway, as when the
// healer's graph is dropped. It makes none for a change that reached too few
// bricks, and syncs no name. So the names are compared, and a directory that
// differs is marked. GlusterFS then makes or removes names, under its own locks.

const (
	// directoryBatch is the number of directories in one question to a brick.
	directoryBatch = 100
	// partSize is about the most names that are held at a time.
	partSize = 20_000
)

// Comparison holds the directories of a disperse brick against the other bricks'.
type Comparison struct {
	// Brick is the directory of the brick that gets the marks.
	Brick  string
	Subvol state.Subvol
	Ask    func(ctx context.Context, q state.NameQuery) (state.NameAnswer, error)
	// Pause is far longer than a change takes to reach all bricks.
	Pause time.Duration
}

// MarkUnlike puts into the backlog the directories whose names differ from brick
// to brick, and returns them. It marks none if their heal would take a file's
// last name. It returns ErrUnwanted once wanted reports false.
//
// One brick's directories are enough: where it lacks one, the parent differs.
func (c Comparison) MarkUnlike(ctx context.Context, wanted func() bool) ([]uuid.UUID, error) {
	if answers, err := c.askAll(ctx, state.NameQuery{Healing: true}); err != nil {
		return nil, err
	} else if slices.ContainsFunc(answers, func(a state.NameAnswer) bool { return a.Healing }) {
		return nil, errors.New("a brick still has directories to heal")
	}
	s := sifting{Comparison: c, unlike: map[uuid.UUID]bool{}}
	var batch []uuid.UUID
	var failure error
	err := eachHandle(c.Brick, func() bool { return failure == nil && wanted() }, func(gfid uuid.UUID) error {
		var stat unix.Stat_t
		if err := unix.Lstat(handleOf(c.Brick, gfid), &stat); err != nil || failure != nil {
			return err
		}
		// The handle of a directory is a symbolic link with no other name.
		if stat.Mode&unix.S_IFMT == unix.S_IFLNK && stat.Nlink == 1 {
			if batch = append(batch, gfid); len(batch) == directoryBatch {
				failure, batch = s.sift(ctx, batch), nil
			}
		}
		return nil
	})
	if err = cmp.Or(failure, err); err != nil {
		return nil, err
	}
	if err := s.sift(ctx, batch); err != nil {
		return nil, err
	}
	if err := s.confirm(ctx); err != nil {
		return nil, err
	}
	// Only now: the heal of one directory can take the files of another.
	backlog := enlister{brick: c.Brick}
	var marked []uuid.UUID
	for gfid := range s.unlike {
		marked, err = append(marked, gfid), errors.Join(err, markDirectory(&backlog, gfid))
	}
	return marked, err
}

// askAll returns the answers in the order of the slots.
func (c Comparison) askAll(ctx context.Context, q state.NameQuery) (answers []state.NameAnswer, _ error) {
	for _, slot := range c.Subvol.Slots {
		q.Brick = slot.BrickRef
		a, err := c.Ask(ctx, q)
		if err != nil {
			return nil, fmt.Errorf("read the names of %s: %w", slot.Name, err)
		} else if len(a.Digests) != len(q.Digests) || len(a.IDs) != len(q.IDs) || len(a.Names) != len(q.Names) {
			return nil, fmt.Errorf("%s gave an incomplete answer on its names", slot.Name)
		}
		answers = append(answers, a)
	}
	return answers, nil
}

// sifting is the state of one walk.
type sifting struct {
	Comparison
	// suspects differed at one look. The bricks are read one by one, so a change
	// that is under way does that too.
	suspects []dispute
	unlike   map[uuid.UUID]bool
}

// sift adds to the suspects from some directories.
func (s *sifting) sift(ctx context.Context, dirs []uuid.UUID) error {
	digests, err := s.askAll(ctx, state.NameQuery{Digests: dirs})
	if err != nil {
		return err
	}
	for i, dir := range dirs {
		parts := partsToCompare(column(digests, func(a state.NameAnswer) state.DirectoryDigest { return a.Digests[i] }))
		for part := range parts {
			answers, err := s.askAll(ctx, state.NameQuery{Entries: state.DirectoryPart{Directory: dir, Part: part, Of: parts}})
			if err != nil {
				return err
			}
			s.suspects = append(s.suspects, disputes(dir, column(answers, func(a state.NameAnswer) []state.Entry { return a.Entries }))...)
			if len(s.suspects) < partSize {
				continue
			}
			if err := s.confirm(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// confirm looks at the suspects again, and notes the directories of those that
// still differ in the same way.
func (s *sifting) confirm(ctx context.Context) error {
	if len(s.suspects) == 0 {
		return nil
	}
	select {
	case <-time.After(s.Pause):
	case <-ctx.Done():
		return ctx.Err()
	}
	for batch := range slices.Chunk(s.suspects, nameBatch) {
		answers, err := s.askAll(ctx, state.NameQuery{IDs: column(batch, func(d dispute) state.Name { return d.Name })})
		if err != nil {
			return err
		}
		var lasting []dispute
		for i, d := range batch {
			if slices.Equal(d.ids, column(answers, func(a state.NameAnswer) uuid.UUID { return a.IDs[i] })) {
				s.unlike[d.Directory], lasting = true, append(lasting, d)
			}
		}
		if err := s.vet(ctx, lasting); err != nil {
			return err
		}
	}
	s.suspects = nil
	return nil
}

// vet fails if a heal of the disputes would destroy a file that can be saved.
// GlusterFS judges each name by itself, so after a rename that half of the
// bricks have lost, it removes both.
func (s *sifting) vet(ctx context.Context, lasting []dispute) error {
	k := s.Subvol.DataBricks()
	for _, d := range lasting {
		for _, gfid := range d.outvoted(k) {
			answers, err := s.askAll(ctx, state.NameQuery{Names: []uuid.UUID{gfid}})
			if err != nil {
				return err
			}
			holders, names := whereabouts(column(answers, func(a state.NameAnswer) state.Names { return a.Names[0] }))
			if holders < k {
				continue
			}
			if answers, err = s.askAll(ctx, state.NameQuery{IDs: names}); err != nil {
				return err
			}
			if !keepsAName(gfid, column(answers, func(a state.NameAnswer) []uuid.UUID { return a.IDs }), k) {
				return fmt.Errorf("%w: %q; give it the same name in each brick's directory", ErrNameless, path.Join(string(pathOf(s.Brick, d.Directory)), string(d.Base)))
			}
		}
	}
	return nil
}

// ErrNameless is for a file that enough bricks hold, but not under one name.
var ErrNameless = errors.New("too few bricks agree on the name of a file, and a heal would remove it")

// markDirectory leaves on a directory what a create that missed a brick leaves.
func markDirectory(backlog *enlister, gfid uuid.UUID) error {
	return inDirectory(backlog.brick, gfid, func(path string) error {
		if _, err := raise(path+"/.", disperseDirty, []bool{true, false}, 8); err != nil {
			return fmt.Errorf("mark the directory %s: %w", gfid, err)
		}
		return backlog.add(gfid)
	})
}
