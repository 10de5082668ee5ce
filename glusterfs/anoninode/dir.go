// Package anoninode looks after a replica's directory of anonymous inodes, in which
// GlusterFS keeps the files and directories that a heal has taken the name from.
// To park a file is to move it there.
package anoninode

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// The heal of a replica does not unlink a stale name whose file lives on. It parks
// it, by a rename to PARKING/GFID, so that a renamed file or directory need not be
// copied. But a rename between two links of one file succeeds and does nothing. So
// while one link is parked, the heal leaves each further stale one in place and
// clears the marks, and the next lookup makes that name again on every brick.
//
// A file that has another name need not be parked, so the pool unlinks it at once.

// Dir is the directory in which heals park the stale names of a replica.
type Dir string

// DirOf names that of a brick. GlusterFS makes it at the first heal.
func DirOf(brick string, volume uuid.UUID) Dir {
	return Dir(ondisk.AnonymousPath(brick, volume))
}

// IsParked reports whether a name of a file is the one that it has while it is parked.
func IsParked(name wire.Name, file uuid.UUID) bool { return string(name.Base) == file.String() }

// Brick is the brick's directory.
func (p Dir) Brick() string { return filepath.Dir(string(p)) }

// releaseAll is release for all that is parked.
func (p Dir) releaseAll() error {
	entries, err := ondisk.ReadDirectory(string(p))
	for _, entry := range entries {
		err = errors.Join(err, p.release(entry.Name()))
	}
	return err
}

// release unlinks a parked file if it has another name.
func (p Dir) release(name string) error {
	gfid, isEntry := ondisk.ParseGFID(name)
	parked, handle := filepath.Join(string(p), name), ondisk.HandlePath(p.Brick(), gfid)
	// Its handle is a link too.
	var stat unix.Stat_t
	if !isEntry || unix.Lstat(parked, &stat) != nil || stat.Mode&unix.S_IFMT == unix.S_IFDIR || stat.Nlink <= 2 {
		return nil
	}
	if err := unix.Unlink(parked); errors.Is(err, unix.ENOENT) {
		return nil
	} else if err != nil {
		return fmt.Errorf("unlink %s: %w", parked, err)
	}
	if unix.Lstat(handle, &stat) == nil && stat.Nlink == 1 {
		// The other name went meanwhile, and the brick would never free a bare handle.
		return os.Link(handle, parked)
	}
	forgetParkedName(handle, name)
	return nil
}

// forgetParkedName drops the brick's note of a parked name. One that stays does no
// harm, because no reader takes such notes for proof.
func forgetParkedName(handle, name string) {
	attributes, _ := ondisk.ListAttributes(handle)
	for _, attribute := range attributes {
		if noted := ondisk.NotedNames(handle, []string{attribute}); len(noted) == 1 && string(noted[0].Base) == name {
			_ = unix.Lremovexattr(handle, attribute)
		}
	}
}
