// Package compare asks all bricks of a subvolume the same question about their files,
// and lays the answers side by side. It holds both ends: Comparison asks, and
// ReadNames answers from one brick's directory. Its callers judge what differs.
package compare

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/anoninode"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

const (
	// NameBatch is the number of files in one question to another brick.
	NameBatch = 1000
	// DirectoryBatch is the number of directories in one question to a brick.
	DirectoryBatch = 100
	// PartSize is about the most names that are held at a time.
	PartSize = 20_000
)

// Changes returns what each brick knows of some directories or files.
func (c Comparison) Changes(ctx context.Context, ids []uuid.UUID) (map[uuid.UUID][]wire.EntryChanges, error) {
	found := map[uuid.UUID][]wire.EntryChanges{}
	for batch := range slices.Chunk(ids, NameBatch) {
		answers, err := c.AskAll(ctx, wire.NameQuery{Changes: batch})
		if err != nil {
			return nil, err
		}
		for i, id := range batch {
			found[id] = Column(answers, func(a wire.NameAnswer) wire.EntryChanges { return a.Changes[i] })
		}
	}
	return found, nil
}

// Directories returns, for those of the ids that are directories, the name that each
// brick has for it. A parked one has none.
func (c Comparison) Directories(ctx context.Context, ids []uuid.UUID) (map[uuid.UUID][]wire.Name, error) {
	found := map[uuid.UUID][]wire.Name{}
	for batch := range slices.Chunk(ids, NameBatch) {
		answers, err := c.AskAll(ctx, wire.NameQuery{Names: batch})
		if err != nil {
			return nil, err
		}
		for _, a := range answers {
			for i, names := range a.Names {
				if names.IsDir && !anoninode.IsParked(names.Known[0], batch[i]) {
					found[batch[i]] = append(found[batch[i]], names.Known[0])
				}
			}
		}
	}
	return found, nil
}

// Comparison asks each brick of a subvolume, in the order of the slots.
type Comparison struct {
	// Brick is the directory of the brick that gets the marks.
	Brick  string
	Subvol state.Subvol
	Ask    func(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error)
	// Pause is far longer than a change takes to reach all bricks.
	Pause time.Duration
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
