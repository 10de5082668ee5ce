package ondisk

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/uuid"
)

// IndexWriter enters files in a brick's backlog.
type IndexWriter struct {
	Brick string
	// last is an earlier entry. Links to it, as GlusterFS makes them, take no inodes.
	last string
}

// EntryPath is where a file's entry is, or would be.
func (e *IndexWriter) EntryPath(gfid uuid.UUID) string {
	return filepath.Join(XattropPath(e.Brick), gfid.String())
}

// Add makes a file's entry, unless it has one.
func (e *IndexWriter) Add(gfid uuid.UUID) error {
	entry := e.EntryPath(gfid)
	if err := os.Link(e.last, entry); err != nil {
		// That entry is healed and gone, or has all the links that it can take.
		if _, err := Touch(entry); err != nil {
			return err
		}
	}
	e.last = entry
	return nil
}

// EachIndexed visits the entries of the index at path, a batch at a time, for as
// long as wanted reports true.
func EachIndexed(ctx context.Context, path string, wanted func() bool, visit func(gfid uuid.UUID) error) error {
	index, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // the brick makes each index when it first needs it
	} else if err != nil {
		return err
	}
	defer index.Close()

	for wanted() {
		if err := ctx.Err(); err != nil {
			return err
		}
		names, err := index.Readdirnames(256)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		for _, name := range names {
			if gfid, isEntry := ParseGFID(name); isEntry {
				if err := visit(gfid); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// EachMarked visits the entries of a replica's backlog. One that cannot be read
// is the source of no heal, and comes with no marks.
func EachMarked(ctx context.Context, brick string, visit func(gfid uuid.UUID, m Marks) error) error {
	index := XattropPath(brick)
	return EachIndexed(ctx, index, func() bool { return true }, func(gfid uuid.UUID) error {
		m, err := ReadMarks(brick, gfid)
		if err != nil {
			m = Marks{}
		}
		return visit(gfid, m)
	})
}
