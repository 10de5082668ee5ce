package ec

import (
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// short reports whether a fragment has lost bytes that its record covers. One
// that is longer is only being written.
func short(f wire.Fragment, k int) bool { return f.Length < stripes{k: k}.lengthFor(f.Size) }

// MarkShort puts into a disperse brick's backlog the fragments that have lost
// bytes, or the end of their heal. A power cut just after a heal leaves such, with
// no mark, and not even a full heal looks at their length. It changes no contents.
//
// It goes through every file of the brick for as long as wanted reports true,
// and returns how many had no mark, and the first error that it went past.
// k is the number of data bricks.
func MarkShort(brick string, k int, wanted func() bool) (found int, failure error) {
	backlog := ondisk.IndexWriter{Brick: brick}
	failure = ondisk.EachHandle(brick, wanted, func(gfid uuid.UUID) error {
		unmarked, err := markIfShort(&backlog, k, gfid)
		if unmarked {
			found++
		}
		return err
	})
	if errors.Is(failure, ondisk.ErrUnwanted) {
		return found, nil
	}
	return found, failure
}

// markIfShort does not count a fragment that may be in the middle of a change or a heal.
func markIfShort(backlog *ondisk.IndexWriter, k int, gfid uuid.UUID) (unmarked bool, err error) {
	f, err := ondisk.ReadFragment(backlog.Brick, gfid, time.Time{})
	if err != nil || !short(f, k) && f.Version < SinkBit {
		return false, err
	}
	unmarked, err = markFragment(backlog, gfid)
	return unmarked && f.Version < SinkBit, err
}
