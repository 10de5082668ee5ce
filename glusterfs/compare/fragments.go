package compare

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// FragmentReader reaches the bricks of a subvolume.
type FragmentReader interface {
	// Fragments answers in the order of the query.
	Fragments(ctx context.Context, q wire.FileQuery) ([]wire.Fragment, error)
}

// formerTimeout keeps the dead peer of a replaced brick from holding up other files.
const formerTimeout = 5 * time.Second

// respondent is a brick, with what errors call it.
type respondent struct {
	state.BrickRef
	name string
}

func describe(ctx context.Context, reader FragmentReader, from respondent, q wire.FileQuery, ids []uuid.UUID) ([]wire.Fragment, error) {
	q.Brick, q.Files = from.BrickRef, make([]wire.File, len(ids))
	for i, id := range ids {
		q.Files[i].GFID = id
	}
	found, err := reader.Fragments(ctx, q)
	if err != nil {
		return nil, fmt.Errorf("read the fragments of %s: %w", from.name, err)
	} else if len(found) != len(ids) {
		return nil, fmt.Errorf("%s described %d of %d fragments", from.name, len(found), len(ids))
	}
	return found, nil
}

// SlotFragments returns one brick's fragment of each file.
func SlotFragments(
	ctx context.Context, reader FragmentReader, slot state.Slot, q wire.FileQuery, ids []uuid.UUID,
) ([]wire.Fragment, error) {
	return describe(ctx, reader, respondent{slot.BrickRef, slot.Name}, q, ids)
}

// describeAll returns, for each file, its fragments in the order of the bricks.
func describeAll(
	ctx context.Context, reader FragmentReader, bricks []respondent, q wire.FileQuery, ids []uuid.UUID,
) ([][]wire.Fragment, error) {
	fragments := make([][]wire.Fragment, len(ids))
	for _, from := range bricks {
		found, err := describe(ctx, reader, from, q, ids)
		if err != nil {
			return nil, err
		}
		for i, f := range found {
			fragments[i] = append(fragments[i], f)
		}
	}
	return fragments, nil
}

// Fragments returns the fragments of each file, in the order of the slots.
func Fragments(ctx context.Context, reader FragmentReader, sv state.Subvol, ids []uuid.UUID, metadata bool) ([][]wire.Fragment, error) {
	var bricks []respondent
	for _, slot := range sv.Slots {
		bricks = append(bricks, respondent{slot.BrickRef, slot.Name})
	}
	return describeAll(ctx, reader, bricks, wire.FileQuery{Metadata: metadata}, ids)
}

// FormerFragments is Fragments for the bricks that a subvolume's rebuild replaces.
func FormerFragments(ctx context.Context, reader FragmentReader, sv state.Subvol, ids []uuid.UUID) ([][]wire.Fragment, error) {
	ctx, cancel := context.WithTimeout(ctx, formerTimeout)
	defer cancel()
	var bricks []respondent
	for _, former := range sv.Rebuild.Former {
		if !former.Unused {
			bricks = append(bricks, respondent{former.BrickRef, "the replaced brick on " + former.PeerName})
		}
	}
	return describeAll(ctx, reader, bricks, wire.FileQuery{Former: true}, ids)
}

// Missing picks out the regular files that a slot's brick lacks.
func Missing(ctx context.Context, reader FragmentReader, slot state.Slot, ids []uuid.UUID) (missing []uuid.UUID, _ error) {
	found, err := SlotFragments(ctx, reader, slot, wire.FileQuery{}, ids)
	for i, f := range found {
		if !f.Present {
			missing = append(missing, ids[i])
		}
	}
	return missing, err
}

// Longest gives the length of each file's longest fragment on the bricks other than own, which
// does not know that if it has missed writes. It passes over those that do not answer.
func Longest(ctx context.Context, reader FragmentReader, sv state.Subvol, own uuid.UUID, ids []uuid.UUID) []uint64 {
	answers := make([][]wire.Fragment, len(sv.Slots))
	var asking sync.WaitGroup
	for i, slot := range sv.Slots {
		if slot.ID != own {
			asking.Go(func() {
				answers[i], _ = SlotFragments(ctx, reader, slot, wire.FileQuery{}, ids)
			})
		}
	}
	asking.Wait()
	lengths := make([]uint64, len(ids))
	for _, fragments := range answers {
		for i, f := range fragments {
			lengths[i] = max(lengths[i], f.Length)
		}
	}
	return lengths
}
