package anoninode

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// id is that which GlusterFS gives the directory: the volume's, with one bit changed.
func (p Dir) id() uuid.UUID {
	id, _ := ondisk.ParseGFID(strings.TrimPrefix(filepath.Base(string(p)), ondisk.AnonymousPrefix+"-"))
	id[0] ^= 1
	return id
}

// make makes the directory as the first heal would.
func (p Dir) make() error {
	id := p.id()
	if err := os.Mkdir(string(p), 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// Only replicas keep clients from this name, and the brick may have been a plain one.
	if info, err := os.Lstat(string(p)); err != nil || !info.IsDir() {
		return cmp.Or[error](err, unix.ENOTDIR)
	}
	if ondisk.HasGFID(unix.Lgetxattr, string(p), id) {
		return nil
	}
	if err := ondisk.PointHandle(p.Brick(), id, wire.Name{Directory: ondisk.RootGFID(), Base: []byte(filepath.Base(string(p)))}); err != nil {
		return err
	}
	return unix.Lsetxattr(string(p), ondisk.GFIDAttribute, id[:], 0)
}

// Park takes a stale name out of its directory as a heal would, unless it leads to
// another file by now. The file keeps its contents, and heals can give it a new name.
func (p Dir) Park(stale wire.StaleName) error {
	if err := p.make(); err != nil {
		return fmt.Errorf("make %s: %w", p, err)
	}
	return ondisk.InDirectory(p.Brick(), stale.Directory, func(dir string) error {
		if id, err := ondisk.GFIDIn(dir, string(stale.Base)); err != nil || id != stale.ID {
			return err
		}
		from := dir + "/" + string(stale.Base)
		info, err := os.Lstat(from)
		if err != nil {
			return err
		}
		if stale.Unnote {
			err := unix.Unlink(filepath.Join(ondisk.EntryChangesPath(p.Brick(), stale.Directory), string(stale.Base)))
			if err != nil && !errors.Is(err, unix.ENOENT) {
				return fmt.Errorf("drop the note of %q: %w", stale.Base, err)
			}
		}
		if !info.IsDir() {
			return p.ParkFile(from, stale.ID)
		}
		to := filepath.Join(string(p), stale.ID.String())
		if err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE); err != nil {
			return fmt.Errorf("park %q: %w", stale.Base, err)
		}
		return ondisk.PointHandle(p.Brick(), stale.ID, wire.Name{Directory: p.id(), Base: []byte(stale.ID.String())})
	})
}

// ParkFile takes the name at a path from a file that is no directory.
func (p Dir) ParkFile(from string, id uuid.UUID) error {
	err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, filepath.Join(string(p), id.String()), unix.RENAME_NOREPLACE)
	switch {
	case errors.Is(err, unix.EEXIST):
		return unix.Unlink(from) // Another of its links is parked.
	case err != nil:
		return fmt.Errorf("park %q: %w", filepath.Base(from), err)
	}
	return p.release(id.String())
}
