package heal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"
)

const (
	// parkingDir begins the name of the directory in which a heal keeps what it
	// has unlinked. Its contents differ from brick to brick.
	parkingDir = ".glusterfs-anonymous-inode"
	// contestPause spaces the looks at files that blame a third brick.
	contestPause = time.Second
	// NameBatch is the number of files in one question to another brick.
	NameBatch = 1000
)

// errContested is for a file on which a third brick has missed a change. The
// bricks that were to be blamed may have the only copy of that.
var errContested = errors.New("another brick is behind on it")

// BlameAll has every file and directory of a whole replica blame the slots, so
// that a heal compares all their contents. The marks are on disk when it returns
// nil. It returns ErrUnwanted once wanted reports false.
func BlameAll(ctx context.Context, brick string, slots []string, wanted func() bool) error {
	backlog := IndexWriter{Brick: brick}
	var contested []uuid.UUID
	visit := func(gfid uuid.UUID) error {
		err := blameOne(&backlog, gfid, slots)
		if errors.Is(err, errContested) {
			contested, err = append(contested, gfid), nil
		}
		return err
	}
	if err := EachHandle(brick, wanted, visit); err != nil {
		return err
	}
	for len(contested) > 0 {
		select {
		case <-time.After(contestPause):
		case <-ctx.Done():
		}
		if ctx.Err() != nil || !wanted() {
			return ErrUnwanted
		}
		waiting := contested
		contested = nil
		for _, gfid := range waiting {
			if err := visit(gfid); err != nil {
				return err
			}
		}
	}
	return Flush(brick)
}

// BlameMissing has a replica blame a slot for each of its regular files that
// the slot's brick lacks, and returns how many there were. lacks picks those out
// of a batch. It returns ErrUnwanted once wanted reports false.
func BlameMissing(brick, slot string, wanted func() bool, lacks func([]uuid.UUID) ([]uuid.UUID, error)) (found int, err error) {
	backlog := IndexWriter{Brick: brick}
	var batch []uuid.UUID
	var failure error
	settle := func() error {
		var missing []uuid.UUID
		missing, failure = lacks(batch)
		batch = nil
		for _, gfid := range missing {
			m, err := ReadMarks(brick, gfid)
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
	err = EachHandle(brick, func() bool { return failure == nil && wanted() }, func(gfid uuid.UUID) error {
		var stat unix.Stat_t
		if unix.Lstat(handleOf(brick, gfid), &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Nlink > 1 {
			batch = append(batch, gfid)
		}
		if len(batch) < NameBatch || failure != nil {
			return nil
		}
		return settle()
	})
	if err == nil {
		err = settle()
	}
	if err == nil && found > 0 {
		err = Flush(brick)
	}
	return found, err
}

// blameOne puts a file into the backlog, as one that the slots lack. One that
// has gone is left alone.
func blameOne(backlog *IndexWriter, gfid uuid.UUID, slots []string) (err error) {
	defer func() {
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}()
	path, kind, err := Healable(backlog.Brick, gfid)
	if err != nil || kind == 0 {
		return err
	}
	// Of the counts of data, metadata and entry changes, a heal clears only
	// those that suit the file.
	isDir := kind == unix.S_IFDIR
	counts := []bool{isDir || kind == unix.S_IFREG, true, isDir}
	m, err := MarksAt(path)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(m.Blames, func(slot string) bool { return !slices.Contains(slots, slot) }) {
		// A crash may have come between that mark and its entry in the backlog.
		return cmp.Or(backlog.Add(gfid), errContested)
	}
	for _, slot := range slots {
		if _, err := RaiseCounters(path, replicaPrefix+slot, counts, 4); err != nil {
			return fmt.Errorf("mark %s: %w", path, err)
		}
	}
	return backlog.Add(gfid)
}

// Healable returns a file's path and type. The type is 0 if no heal would take the
// file out of a backlog again, because it has no name or is parked.
func Healable(brick string, gfid uuid.UUID) (path string, kind uint32, _ error) {
	path, err := Resolve(brick, gfid)
	if err != nil {
		return "", 0, err
	}
	var stat unix.Stat_t
	if err := unix.Lstat(path, &stat); err != nil {
		return "", 0, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	kind = stat.Mode & unix.S_IFMT
	if nameless := kind != unix.S_IFDIR && stat.Nlink == 1; nameless || strings.HasPrefix(path, filepath.Join(brick, parkingDir)) {
		return path, 0, nil
	}
	return path, kind, nil
}
