package bricktest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// MissedWrite leaves what a write or an fsync that missed a slot leaves.
func (all Trees) MissedWrite(slot string, paths ...string) {
	for _, b := range all {
		for _, path := range paths {
			require.NoError(b.T, unix.Setxattr(filepath.Join(b.Path, path), ondisk.AFRPrefix+slot, []byte{3: 1, 11: 0}, 0))
			b.List(ondisk.XattropIndex, ID(path).String())
		}
	}
}

// MissedCreate leaves what a create that missed a slot leaves.
func (all Trees) MissedCreate(slot, path string) {
	for _, b := range all {
		dir := filepath.Dir(path)
		require.NoError(b.T, unix.Setxattr(filepath.Join(b.Path, dir), ondisk.AFRPrefix+slot, []byte{11: 1}, 0))
		b.List(ondisk.XattropIndex, ID(dir).String())
		index := ondisk.EntryChangesPath(b.Path, ID(dir))
		require.NoError(b.T, errors.Join(os.MkdirAll(index, 0o700), os.WriteFile(filepath.Join(index, filepath.Base(path)), nil, 0o600)))
	}
}

// Trees is the bricks of a subvolume, on which a path has the same id.
type Trees []Brick

// ID is the id that Trees gives a path.
func ID(path string) uuid.UUID {
	if path == "." {
		return ondisk.RootGFID()
	}
	return uuid.NewSHA1(uuid.Nil, []byte(path))
}

// NewTrees makes so many bricks, each with a root.
func NewTrees(t *testing.T, count int) (all Trees) {
	for range count {
		b := New(t)
		all = append(all, b)
		b.Identified(b.Path, ID("."))
		b.Link("../../..", ID("."))
	}
	return all
}

// Mkdir makes directories, with their ids and handles.
func (all Trees) Mkdir(paths ...string) {
	for _, b := range all {
		for _, path := range paths {
			require.NoError(b.T, os.Mkdir(filepath.Join(b.Path, path), 0o700))
			b.Identified(filepath.Join(b.Path, path), ID(path))
			b.Link("../../"+Handle(ID(filepath.Dir(path)))+"/"+filepath.Base(path), ID(path))
		}
	}
}

// Touch makes empty files, with their ids and handles.
func (all Trees) Touch(paths ...string) {
	for _, b := range all {
		for _, path := range paths {
			file, handle := b.Identified(b.Create(filepath.Join(b.Path, path)), ID(path)), ondisk.HandlePath(b.Path, ID(path))
			require.NoError(b.T, os.MkdirAll(filepath.Dir(handle), 0o700))
			require.NoError(b.T, os.Link(file, handle))
			b.NoteName(path)
		}
	}
}

// Rename renames a file.
func (all Trees) Rename(from, to string) {
	for _, b := range all {
		require.NoError(b.T, os.Rename(filepath.Join(b.Path, from), filepath.Join(b.Path, to)))
		b.NoteName(to)
	}
}

// RenameDirectory renames a directory, and its handle follows.
func (all Trees) RenameDirectory(from, to string) {
	for _, b := range all {
		require.NoError(b.T, errors.Join(
			os.Rename(filepath.Join(b.Path, from), filepath.Join(b.Path, to)),
			os.Remove(ondisk.HandlePath(b.Path, ID(from))),
		))
		b.Link("../../"+Handle(ID(filepath.Dir(to)))+"/"+filepath.Base(to), ID(from))
	}
}

// Comparison calls before ahead of each question to a brick.
func (all Trees) Comparison(before func(place int, q wire.NameQuery) error) compare.Comparison {
	c := compare.Comparison{Brick: all[0].Path, Subvol: state.Subvol{Kind: state.Disperse, Redundancy: len(all) / 3}}
	for place := range all {
		c.Subvol.Slots = append(c.Subvol.Slots, state.Slot{BrickRef: state.BrickRef{ID: uuid.UUID{byte(place)}}})
	}
	c.Ask = func(ctx context.Context, q wire.NameQuery) (wire.NameAnswer, error) {
		place := int(q.Brick.ID[0])
		if before != nil {
			if err := before(place, q); err != nil {
				return wire.NameAnswer{}, err
			}
		}
		return compare.ReadNames(ctx, all[place].Path, q)
	}
	return c
}

// Marked lists the paths in the first brick's backlog.
func (all Trees) Marked() (paths []string) {
	for _, id := range all[0].Read(healindex.Query{Kind: state.Disperse, Now: time.Now()}).Fragments {
		paths = append(paths, string(ondisk.PathOf(all[0].Path, id)))
	}
	return paths
}
