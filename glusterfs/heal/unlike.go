package heal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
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
// differs is marked. GlusterFS then decides, under its locks, which names stay.

const (
	// listingBatch is the number of directories in one question to a brick.
	listingBatch = 100
	// listingParts is so high that some changes can be told from a lasting difference.
	listingParts = 256
	// listingLooks bounds the looks at a directory that keeps changing.
	listingLooks = 10
)

// Listings asks a brick of a subvolume, and answers in the order of the query.
type Listings func(ctx context.Context, q state.ListingQuery) ([]state.Listing, error)

// Comparison holds the directories of a disperse brick against the other bricks'.
type Comparison struct {
	// Brick is the directory of the brick that gets the marks.
	Brick  string
	Subvol state.Subvol
	Ask    Listings
	// Pause is far longer than a change takes to reach all bricks.
	Pause time.Duration
}

// MarkUnlike puts into the backlog the directories whose names differ from
// brick to brick, and returns how many there were. One that changes too fast to
// tell is an error. It returns ErrUnwanted once wanted reports false.
//
// One brick's directories are enough: where it lacks one, the parent differs.
func (c Comparison) MarkUnlike(ctx context.Context, wanted func() bool) (found int, _ error) {
	// No walk begins unless all bricks are ready.
	if _, err := c.look(ctx, nil, 1); err != nil {
		return 0, err
	}
	backlog := enlister{brick: c.Brick}
	var batch []uuid.UUID
	var failure, restless error
	settle := func() {
		var unlike, undecided []uuid.UUID
		unlike, undecided, failure = c.sift(ctx, batch)
		batch, found = nil, found+len(unlike)
		for _, gfid := range unlike {
			failure = cmp.Or(failure, markDirectory(&backlog, gfid))
		}
		if len(undecided) > 0 {
			restless = fmt.Errorf("the directory %q changes too fast to be compared", pathOf(c.Brick, undecided[0]))
		}
	}
	err := eachHandle(c.Brick, func() bool { return failure == nil && wanted() }, func(gfid uuid.UUID) error {
		var stat unix.Stat_t
		if err := unix.Lstat(handleOf(c.Brick, gfid), &stat); err != nil || failure != nil {
			return err
		}
		// The handle of a directory is a symbolic link with no other name.
		if stat.Mode&unix.S_IFMT == unix.S_IFLNK && stat.Nlink == 1 {
			if batch = append(batch, gfid); len(batch) == listingBatch {
				settle()
			}
		}
		return nil
	})
	if failure == nil && !errors.Is(err, ErrUnwanted) {
		settle()
	}
	return found, cmp.Or(failure, err, restless)
}

// sift picks out the directories that differ, and those of which that is unknown.
func (c Comparison) sift(ctx context.Context, ids []uuid.UUID) (unlike, undecided []uuid.UUID, _ error) {
	// Most are cleared by a single digest.
	whole, err := c.look(ctx, ids, 1)
	if err != nil {
		return nil, nil, err
	}
	open := map[uuid.UUID]suspects{}
	for i, id := range ids {
		if len(differing(whole[i])) > 0 {
			open[id] = nil
		}
	}
	for n := 0; n < listingLooks && len(open) > 0; n++ {
		if n > 0 {
			select {
			case <-time.After(c.Pause):
			case <-ctx.Done():
				return nil, nil, ctx.Err()
			}
		}
		ids = slices.Collect(maps.Keys(open))
		parted, err := c.look(ctx, ids, listingParts)
		if err != nil {
			return nil, nil, err
		}
		for i, id := range ids {
			left, lasting := open[id].after(differing(parted[i]))
			if lasting {
				unlike = append(unlike, id)
			}
			if open[id] = left; lasting || len(left) == 0 {
				delete(open, id)
			}
		}
	}
	return unlike, slices.Collect(maps.Keys(open)), nil
}

// look returns the listings of each directory, in the order of the slots.
func (c Comparison) look(ctx context.Context, ids []uuid.UUID, parts int) ([][]state.Listing, error) {
	listings := make([][]state.Listing, len(ids))
	for _, slot := range c.Subvol.Slots {
		found, err := c.Ask(ctx, state.ListingQuery{Brick: slot.BrickRef, Directories: ids, Parts: parts})
		if err != nil {
			return nil, fmt.Errorf("list the directories of %s: %w", slot.Name, err)
		} else if len(found) != len(ids) {
			return nil, fmt.Errorf("%s listed %d of %d directories", slot.Name, len(found), len(ids))
		}
		for i, listing := range found {
			listings[i] = append(listings[i], listing)
		}
	}
	return listings, nil
}

// suspects has, for some parts of a directory, the digest of each brick.
type suspects map[int][]uint64

// differing finds the parts on which the bricks differ. It finds none in a
// directory that some brick lacks, which is the parent's fault.
func differing(listings []state.Listing) suspects {
	found := suspects{}
	if slices.ContainsFunc(listings, func(l state.Listing) bool { return len(l) != len(listings[0]) }) {
		return found
	}
	for part := range listings[0] {
		var digests []uint64
		for _, l := range listings {
			digests = append(digests, l[part])
		}
		if slices.Min(digests) != slices.Max(digests) {
			found[part] = digests
		}
	}
	return found
}

// after takes in a further look; s is nil before the first. The bricks are read
// one by one, so a change makes a part differ too. A part that was alike at any
// look is cleared, and one that differs in the same way twice in a row is lasting.
func (s suspects) after(look suspects) (left suspects, lasting bool) {
	if s == nil {
		return look, false
	}
	left = suspects{}
	for part, before := range s {
		if now, differs := look[part]; differs {
			left[part], lasting = now, lasting || slices.Equal(before, now)
		}
	}
	return left, lasting
}

// markDirectory leaves on a directory what a create that missed a brick leaves.
func markDirectory(backlog *enlister, gfid uuid.UUID) error {
	err := atInode(backlog.brick, gfid, func(path string, _ unix.Stat_t) error {
		if _, err := raise(path+"/.", disperseDirty, []bool{true, false}, 8); err != nil {
			return fmt.Errorf("mark the directory %s: %w", gfid, err)
		}
		return backlog.add(gfid)
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
