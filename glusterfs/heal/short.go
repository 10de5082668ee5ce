package heal

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/state"
)

// short reports whether a fragment has lost bytes that its record covers. One
// that is longer is only being written.
func short(f state.Fragment, k int) bool { return f.Length < stripes{k: k}.lengthFor(f.Size) }

// MarkShort puts into a disperse brick's backlog the fragments that have lost
// bytes. A power cut just after a heal leaves such, with no mark, and not even
// a full heal looks at their length. It changes no contents.
//
// It goes through every file of the brick for as long as wanted reports true,
// and returns how many had no mark, and the first error that it went past.
// k is the number of data bricks.
func MarkShort(brick string, k int, wanted func() bool) (found int, failure error) {
	note := func(err error) {
		if failure == nil && !errors.Is(err, fs.ErrNotExist) {
			failure = err
		}
	}
	// Handles lie two levels down, in directories named for a byte of their id.
	var visit func(dir string, depth int)
	visit = func(dir string, depth int) {
		if !wanted() {
			return
		}
		entries, err := os.ReadDir(dir)
		note(err)
		for _, entry := range entries {
			if depth < 2 && entry.IsDir() && len(entry.Name()) == 2 {
				visit(filepath.Join(dir, entry.Name()), depth+1)
			} else if gfid, isHandle := parseGFID(entry.Name()); depth == 2 && isHandle {
				unmarked, err := markIfShort(brick, k, gfid)
				if note(err); unmarked {
					found++
				}
			}
		}
	}
	visit(filepath.Join(brick, ".glusterfs"), 0)
	return found, failure
}

// markIfShort leaves on a short fragment what a write that missed a brick leaves.
// One that was marked already may only be in the middle of a change.
func markIfShort(brick string, k int, gfid uuid.UUID) (unmarked bool, err error) {
	f, err := ReadFragment(brick, gfid, time.Time{})
	if err != nil || !short(f, k) {
		return false, err
	}
	// The counters of data and of metadata. One above 1 is no write in progress.
	path, dirty := handleOf(brick, gfid), make([]byte, 16)
	if _, err := unix.Lgetxattr(path, disperseDirty, dirty); err != nil && !errors.Is(err, unix.ENODATA) {
		return false, &fs.PathError{Op: "read the marks of", Path: path, Err: err}
	}
	if binary.BigEndian.Uint64(dirty) == 0 {
		binary.BigEndian.PutUint64(dirty, 2)
		if err := unix.Lsetxattr(path, disperseDirty, dirty, 0); err != nil {
			return false, &fs.PathError{Op: "mark", Path: path, Err: err}
		}
		unmarked = f.Version < sinkBit
	}
	index := filepath.Join(brick, ".glusterfs", "indices", "xattrop")
	if err := os.Mkdir(index, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return unmarked, err
	}
	entry, err := os.OpenFile(filepath.Join(index, gfid.String()), os.O_RDONLY|os.O_CREATE, 0)
	if err != nil {
		return unmarked, err
	}
	return unmarked, entry.Close()
}
