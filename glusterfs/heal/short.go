package heal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/state"
)

// short reports whether a fragment has lost bytes that its record covers. One
// that is longer is only being written.
func short(f state.Fragment, k int) bool { return f.Length < stripes{k: k}.lengthFor(f.Size) }

// MarkShort puts into a disperse brick's backlog the fragments that have lost
// bytes, and counts them. A power cut just after a heal leaves such, with no
// mark, and not even a full heal looks at their length. It changes no contents.
//
// It goes through every file of the brick for as long as wanted reports true.
// k is the number of data bricks.
func MarkShort(brick string, k int, wanted func() bool) (marked int, err error) {
	// No pattern has the brick's path in it, which may hold any character.
	dirs, err := fs.Glob(os.DirFS(brick), ".glusterfs/[0-9a-f][0-9a-f]/[0-9a-f][0-9a-f]")
	if err != nil {
		return 0, err
	}
	for _, dir := range dirs {
		if !wanted() {
			break
		}
		handles, err := os.ReadDir(filepath.Join(brick, dir))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return marked, err
		}
		for _, handle := range handles {
			gfid, isHandle := parseGFID(handle.Name())
			if !isHandle {
				continue
			}
			f, err := ReadFragment(brick, gfid, time.Time{})
			if err == nil && short(f, k) {
				if err = markForHeal(brick, gfid); err == nil {
					marked++
				}
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return marked, fmt.Errorf("check the length of %s: %w", gfid, err)
			}
		}
	}
	return marked, nil
}

// markForHeal leaves what a write that missed a brick leaves.
func markForHeal(brick string, gfid uuid.UUID) error {
	// The counters of data and of metadata. One above 1 is no write in progress.
	path, dirty := handleOf(brick, gfid), make([]byte, 16)
	if _, err := unix.Lgetxattr(path, disperseDirty, dirty); err != nil && !errors.Is(err, unix.ENODATA) {
		return err
	}
	if !slices.ContainsFunc(dirty[:8], func(b byte) bool { return b != 0 }) {
		binary.BigEndian.PutUint64(dirty, 2)
		if err := unix.Lsetxattr(path, disperseDirty, dirty, 0); err != nil {
			return err
		}
	}
	index := filepath.Join(brick, ".glusterfs", "indices", "xattrop")
	if err := os.Mkdir(index, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	entry, err := os.OpenFile(filepath.Join(index, gfid.String()), os.O_RDONLY|os.O_CREATE, 0)
	if err != nil {
		return err
	}
	return entry.Close()
}
