// Package afr corrects the blames of replicas where GlusterFS's replication, AFR, would
// otherwise heal in the wrong direction or not at all.
//
// A replica blames a slot, in AFR's own word, by counting in a file's attributes the
// changes that the slot's brick has missed. A heal copies from a replica that nobody blames.
package afr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// contestPause spaces the looks at files that blame a third brick.
const contestPause = time.Second

// errContested is for a file on which a third brick has missed a change. The
// bricks that were to be blamed may have the only copy of that.
var errContested = errors.New("another brick is behind on it")

// BlameAll has every file and directory of a whole replica blame the slots, so
// that a heal compares all their contents. The marks are on disk when it returns
// nil. It returns ErrUnwanted once wanted reports false.
func BlameAll(ctx context.Context, brick string, slots []string, wanted func() bool) error {
	backlog := ondisk.IndexWriter{Brick: brick}
	var contested []uuid.UUID
	visit := func(gfid uuid.UUID) error {
		err := blameOne(&backlog, gfid, slots)
		if errors.Is(err, errContested) {
			contested, err = append(contested, gfid), nil
		}
		return err
	}
	if err := ondisk.EachHandle(brick, wanted, visit); err != nil {
		return err
	}
	for len(contested) > 0 {
		if !wake.After(ctx, contestPause) || !wanted() {
			return ondisk.ErrUnwanted
		}
		waiting := contested
		contested = nil
		for _, gfid := range waiting {
			if err := visit(gfid); err != nil {
				return err
			}
		}
	}
	return ondisk.Flush(brick)
}

// BlameMissing has a replica blame a slot for each of its regular files that
// the slot's brick lacks, and returns how many there were. lacks picks those out
// of a batch. It returns ErrUnwanted once wanted reports false.
func BlameMissing(brick, slot string, wanted func() bool, lacks func([]uuid.UUID) ([]uuid.UUID, error)) (found int, err error) {
	backlog := ondisk.IndexWriter{Brick: brick}
	var batch []uuid.UUID
	var failure error
	compareBatch := func() error {
		var missing []uuid.UUID
		missing, failure = lacks(batch)
		batch = nil
		for _, gfid := range missing {
			m, err := ondisk.ReadMarks(brick, gfid)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			} else if err != nil {
				return err
			}
			if err := blameOne(&backlog, gfid, []string{slot}); err != nil && !errors.Is(err, errContested) {
				return err
			}
			if len(m.Blames) == 0 {
				found++
			}
		}
		return failure
	}
	err = ondisk.EachHandle(brick, func() bool { return failure == nil && wanted() }, func(gfid uuid.UUID) error {
		var stat unix.Stat_t
		if unix.Lstat(ondisk.HandlePath(brick, gfid), &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Nlink > 1 {
			batch = append(batch, gfid)
		}
		if len(batch) < compare.NameBatch || failure != nil {
			return nil
		}
		return compareBatch()
	})
	if err == nil {
		err = compareBatch()
	}
	if err == nil && found > 0 {
		err = ondisk.Flush(brick)
	}
	return found, err
}

// blameOne puts a file into the backlog, as one that the slots lack. One that
// has gone is left alone.
func blameOne(backlog *ondisk.IndexWriter, gfid uuid.UUID, slots []string) (err error) {
	defer func() {
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}()
	path, kind, err := healindex.Healable(backlog.Brick, gfid)
	if err != nil || kind == 0 {
		return err
	}
	// Of the counts of data, metadata and entry changes, a heal clears only
	// those that suit the file.
	isDir := kind == unix.S_IFDIR
	counts := []bool{isDir || kind == unix.S_IFREG, true, isDir}
	m, err := ondisk.MarksAt(path)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(m.Blames, func(slot string) bool { return !slices.Contains(slots, slot) }) {
		// A crash may have come between that mark and its entry in the backlog.
		return cmp.Or(backlog.Add(gfid), errContested)
	}
	for _, slot := range slots {
		if _, err := ondisk.RaiseCounters(path, ondisk.AFRPrefix+slot, counts, 4); err != nil {
			return fmt.Errorf("mark %s: %w", path, err)
		}
	}
	return backlog.Add(gfid)
}

// BlameNames has a replica blame a slot for all the names of a directory. The
// mark is on disk when it returns.
func BlameNames(brick string, b wire.Blame) error {
	return ondisk.InDirectory(brick, b.Directory, func(path string) error {
		if _, err := ondisk.RaiseCounters(path+"/.", ondisk.AFRPrefix+b.Slot, []bool{true, false, true}, 4); err != nil {
			return fmt.Errorf("mark the directory %s: %w", b.Directory, err)
		}
		backlog := ondisk.IndexWriter{Brick: brick}
		if err := backlog.Add(b.Directory); err != nil {
			return err
		}
		return errors.Join(ondisk.Sync(path), ondisk.Sync(ondisk.XattropPath(brick)))
	})
}
