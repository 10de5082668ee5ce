package ec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
)

// markFragment leaves on a fragment what a write that missed a brick leaves.
func markFragment(backlog *ondisk.IndexWriter, gfid uuid.UUID) (unmarked bool, _ error) {
	// The counters of data and of metadata. One above 1 is no write in progress.
	path, dirty := ondisk.HandlePath(backlog.Brick, gfid), make([]byte, 16)
	if _, err := unix.Lgetxattr(path, ondisk.ECDirty, dirty); err != nil && !errors.Is(err, unix.ENODATA) {
		return false, &fs.PathError{Op: "read the marks of", Path: path, Err: err}
	}
	if binary.BigEndian.Uint64(dirty) == 0 {
		binary.BigEndian.PutUint64(dirty, 2)
		if err := unix.Lsetxattr(path, ondisk.ECDirty, dirty, 0); err != nil {
			return false, &fs.PathError{Op: "mark", Path: path, Err: err}
		}
		unmarked = true
	}
	return unmarked, backlog.Add(gfid)
}

// MarkDirectory leaves on a directory what a create that missed a brick leaves.
func MarkDirectory(backlog *ondisk.IndexWriter, gfid uuid.UUID) (was bool, err error) {
	err = ondisk.InDirectory(backlog.Brick, gfid, func(path string) (err error) {
		if was, err = ondisk.RaiseCounters(path+"/.", ondisk.ECDirty, []bool{true, false}, 8); err != nil {
			return fmt.Errorf("mark the directory %s: %w", gfid, err)
		}
		return backlog.Add(gfid)
	})
	return was, err
}
