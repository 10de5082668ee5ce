package heal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
)

// trees is the bricks of a dispersed subvolume, on which a path has the same id.
type trees []brick

func idOfPath(path string) uuid.UUID {
	if path == "." {
		return uuid.UUID{15: 1}
	}
	return uuid.NewSHA1(uuid.Nil, []byte(path))
}

func newTrees(t *testing.T) trees {
	all := trees{newBrick(t), newBrick(t), newBrick(t)}
	for _, b := range all {
		b.identified(b.path, idOfPath("."))
		b.link("../../..", idOfPath("."))
	}
	return all
}

func (b brick) link(target string, gfid uuid.UUID) {
	require.NoError(b.t, os.MkdirAll(filepath.Dir(handleOf(b.path, gfid)), 0o700))
	require.NoError(b.t, os.Symlink(target, handleOf(b.path, gfid)))
}

func (all trees) mkdir(paths ...string) {
	for _, b := range all {
		for _, path := range paths {
			require.NoError(b.t, os.Mkdir(filepath.Join(b.path, path), 0o700))
			b.identified(filepath.Join(b.path, path), idOfPath(path))
			b.link("../../"+handle(idOfPath(filepath.Dir(path)))+"/"+filepath.Base(path), idOfPath(path))
		}
	}
}

func (all trees) touch(paths ...string) {
	for _, b := range all {
		for _, path := range paths {
			b.identified(b.create(filepath.Join(b.path, path)), idOfPath(path))
		}
	}
}

// comparison calls before ahead of each question to a brick.
func (all trees) comparison(before func(place int, q state.ListingQuery) error) Comparison {
	c := Comparison{Brick: all[0].path}
	for place := range all {
		c.Subvol.Slots = append(c.Subvol.Slots, state.Slot{BrickRef: state.BrickRef{ID: uuid.UUID{byte(place)}}})
	}
	c.Ask = func(ctx context.Context, q state.ListingQuery) (listings []state.Listing, err error) {
		place := int(q.Brick.ID[0])
		if before != nil {
			err = before(place, q)
		}
		for _, id := range q.Directories {
			listing, failure := ReadListing(ctx, all[place].path, id, q.Parts)
			listings, err = append(listings, listing), errors.Join(err, failure)
		}
		return listings, err
	}
	return c
}

func (all trees) marked() (paths []string) {
	for _, id := range all[0].read(Query{Kind: state.Disperse, Now: time.Now()}).Fragments {
		paths = append(paths, string(pathOf(all[0].path, id)))
	}
	return paths
}

func always() bool { return true }

func TestOnlyDirectoriesWhoseNamesDifferAreMarked(t *testing.T) {
	all := newTrees(t)
	all.mkdir("same", "stray", "lost", "renamed", "swapped", "parent", "nameless")
	for i := range 2 * listingBatch {
		all.mkdir(fmt.Sprint("same/", i))
	}
	all.touch("same/file", "renamed/old", "swapped/file")
	all[1:2].touch("stray/file")
	all[1:].touch("lost/file")
	require.NoError(t, os.Rename(filepath.Join(all[2].path, "renamed/old"), filepath.Join(all[2].path, "renamed/new")))
	all[2].identified(filepath.Join(all[2].path, "swapped/file"), uuid.New())
	all[:2].mkdir("parent/child")
	all[:2].touch("parent/child/file")
	all[1].create(filepath.Join(all[1].path, "nameless/no-id"))

	found, err := all.comparison(nil).MarkUnlike(t.Context(), always)
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"/stray", "/lost", "/renamed", "/swapped", "/parent"}, all.marked())
	require.Equal(t, 5, found)
	require.True(t, all[0].read(Query{Kind: state.Disperse, Now: time.Now()}).Directories)
}

func TestChangesUnderWayNeitherPassForADifferenceNorHideOne(t *testing.T) {
	all := newTrees(t)
	all.mkdir("busy", "behind")
	all[:2].touch("behind/lost")
	made := 0
	found, err := all.comparison(func(int, state.ListingQuery) error {
		made++
		all.touch(fmt.Sprint("busy/", made), fmt.Sprint("behind/", made))
		return nil
	}).MarkUnlike(t.Context(), always)
	require.NoError(t, err)
	require.Equal(t, 1, found)
	require.Equal(t, []string{"/behind"}, all.marked())
}

func TestADirectoryThatNeverHoldsStillIsNamedAndNotMarked(t *testing.T) {
	all := newTrees(t)
	all.mkdir("hot")
	_, err := all.comparison(func(int, state.ListingQuery) error {
		id := uuid.New()
		for _, b := range all {
			b.identified(b.create(filepath.Join(b.path, "hot/file")), id)
		}
		return nil
	}).MarkUnlike(t.Context(), always)
	require.ErrorContains(t, err, `"/hot" changes too fast`)
	require.Empty(t, all.marked())
}

func TestAComparisonThatMissesABrickOrIsCalledOffIsNotComplete(t *testing.T) {
	all, silent := newTrees(t), errors.New("no answer")
	all[:1].touch("stray")
	for _, parts := range []int{1, listingParts} {
		_, err := all.comparison(func(place int, q state.ListingQuery) error {
			if place == 2 && q.Parts == parts && len(q.Directories) > 0 {
				return silent
			}
			return nil
		}).MarkUnlike(t.Context(), always)
		require.ErrorIs(t, err, silent)
	}
	_, err := all.comparison(nil).MarkUnlike(t.Context(), func() bool { return false })
	require.ErrorIs(t, err, ErrUnwanted)
	require.Empty(t, all.marked())

	_, err = ReadListing(t.Context(), t.TempDir(), idOfPath("."), 1)
	require.Error(t, err, "a bare mount point passed for a brick")
}

func TestADoubtStandsUntilAComparisonThatBeganAfterItSucceeds(t *testing.T) {
	doubt := Doubt(newBrick(t).path)
	require.False(t, doubt.Stands())
	require.NoError(t, doubt.Raise())
	require.Error(t, doubt.Resolve(func() error { return errors.New("they differ") }))
	require.True(t, doubt.Stands())
	require.NoError(t, doubt.Resolve(doubt.Raise))
	require.True(t, doubt.Stands())
	require.NoError(t, doubt.Resolve(func() error {
		require.True(t, doubt.Stands())
		return nil
	}))
	require.False(t, doubt.Stands())
}
