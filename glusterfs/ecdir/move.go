package ecdir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

var errChanged = errors.New("the file has changed meanwhile")

// MoveName changes a name in a disperse brick's directory, unless the names that it
// concerns have changed since they were seen. It destroys nothing: what is in the
// way gets a name that no other brick has, and is left to a later move or a heal.
// All that it touches is marked first, so a heal follows wherever it is cut short.
// lookUp tells a running brick of a name that has changed.
func MoveName(brick string, m wire.NameMove, lookUp func(wire.Name) error) error {
	// The peers of several bricks that start can ask for the same moves.
	lock, err := ondisk.LockMoves(brick, unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer lock.Close()
	backlog := ondisk.IndexWriter{Brick: brick}
	if m.To.Directory == uuid.Nil {
		return within(brick, m.From.Directory, func(dir string) error { return dirEntry{brick, dir, lookUp, m.From}.remove(m.ID) })
	}
	return within(brick, m.To.Directory, func(dir string) error {
		if err := markChanged(&backlog, m.To.Directory, dir+"/."); err != nil {
			return err
		}
		to := dirEntry{brick, dir, lookUp, m.To}
		if m.From.Directory == uuid.Nil {
			return makeDirectory(&backlog, m, to)
		}
		return within(brick, m.From.Directory, func(dir string) error {
			from := dirEntry{brick, dir, lookUp, m.From}
			if !from.leadsTo(m.ID) {
				from = from.aside(m.Brick.ID, m.ID)
				if !from.leadsTo(m.ID) {
					return errChanged
				}
			}
			if err := errors.Join(markChanged(&backlog, m.From.Directory, dir+"/."), markChanged(&backlog, m.ID, from.path())); err != nil {
				return err
			} else if err := to.vacate(m); err != nil {
				return err
			}
			return from.move(m.ID, to, m.Link)
		})
	})
}

// markChanged raises only the count for metadata. That calls for the same heal, and
// the other count tells which bricks took a client's changes.
func markChanged(backlog *ondisk.IndexWriter, id uuid.UUID, path string) error {
	if _, err := ondisk.RaiseCounters(path, ondisk.ECDirty, []bool{false, true}, 8); err != nil {
		return fmt.Errorf("mark %s: %w", id, err)
	}
	return backlog.Add(id)
}

// StillDue fails if the other bricks' names have changed against a move. A rename
// that is under way looks like one that a brick missed, but not to the holder of the
// directories' locks.
func StillDue(ctx context.Context, m wire.NameMove, ask func(context.Context, wire.NameQuery) (wire.NameAnswer, error)) error {
	check := func(bricks []state.BrickRef, name wire.Name, has bool) error {
		for _, brick := range bricks {
			a, err := ask(ctx, wire.NameQuery{Brick: brick, IDs: []wire.Name{name}})
			if err != nil {
				return err
			} else if len(a.IDs) != 1 || (a.IDs[0] == m.ID) != has {
				return errChanged
			}
		}
		return nil
	}
	return errors.Join(check(m.Have, m.To, true), check(m.Lack, m.From, false))
}

// within is ondisk.InDirectory for a directory that must be there.
func within(brick string, dir uuid.UUID, use func(path string) error) error {
	outcome := errChanged
	if err := ondisk.InDirectory(brick, dir, func(path string) error { outcome = use(path); return nil }); err != nil {
		return err
	}
	return outcome
}

// dirEntry is a name in a directory that is held open.
type dirEntry struct {
	brick, dir string
	lookUp     func(wire.Name) error
	wire.Name
}

func (s dirEntry) path() string { return s.dir + "/" + string(s.Base) }

func (s dirEntry) leadsTo(id uuid.UUID) bool {
	found, err := ondisk.GFIDIn(s.dir, string(s.Base))
	return err == nil && found == id
}

// aside is where a file goes that loses this name to another.
func (s dirEntry) aside(brick, id uuid.UUID) dirEntry {
	s.Base = []byte(ondisk.DisplacedPrefix + uuid.NewSHA1(brick, append(id[:], s.Base...)).String())
	return s
}

// vacate frees the new name of a move.
func (s dirEntry) vacate(m wire.NameMove) error {
	switch {
	case s.leadsTo(uuid.Nil), s.leadsTo(m.ID):
		return nil
	case s.leadsTo(m.Displaces):
		return s.move(m.Displaces, s.aside(m.Brick.ID, m.Displaces), false)
	}
	return errChanged
}

// move renames or links. A brick keeps a name's old file in mind until it finds the name absent.
func (s dirEntry) move(id uuid.UUID, to dirEntry, link bool) error {
	err := to.lookUp(to.Name)
	switch {
	case to.leadsTo(id):
		err = nil
	case err != nil:
	case link:
		err = unix.Linkat(unix.AT_FDCWD, s.path(), unix.AT_FDCWD, to.path(), 0)
	default:
		err = unix.Renameat2(unix.AT_FDCWD, s.path(), unix.AT_FDCWD, to.path(), unix.RENAME_NOREPLACE)
	}
	if err != nil {
		return fmt.Errorf("give %q the name %q: %w", s.Base, to.Base, err)
	}
	return errors.Join(s.noteMove(id, to, link), s.lookUp(s.Name), to.lookUp(to.Name))
}

// remove removes an empty file or directory, and sets any other fragment aside.
func (s dirEntry) remove(id uuid.UUID) error {
	info, err := os.Lstat(s.path())
	if err != nil || !s.leadsTo(id) {
		return errChanged
	}
	if aside := filepath.Join(s.brick, ondisk.SetAsideDir); info.IsDir() || info.Size() == 0 {
		err = os.Remove(s.path())
	} else if err = os.MkdirAll(aside, 0o700); err == nil {
		err = os.Rename(s.path(), filepath.Join(aside, id.String()+".removed"))
	}
	if err != nil {
		return err
	}
	return errors.Join(os.Remove(ondisk.HandlePath(s.brick, id)), s.lookUp(s.Name))
}

// noteMove keeps GlusterFS's way from an id to the names.
func (s dirEntry) noteMove(id uuid.UUID, to dirEntry, link bool) error {
	if info, err := os.Lstat(to.path()); err != nil {
		return err
	} else if info.IsDir() {
		return ondisk.PointHandle(s.brick, id, to.Name)
	}
	// GlusterFS too goes on if a file has no room for these notes.
	if attribute, _ := ondisk.NameNote(s.Name); !link {
		_ = unix.Lremovexattr(to.path(), attribute)
	}
	attribute, value := ondisk.NameNote(to.Name)
	_ = unix.Lsetxattr(to.path(), attribute, value, 0)
	return nil
}

// makeDirectory leaves the owner, mode and contents to a heal. The directory has
// its id before it has its name, or a lookup could give it another.
func makeDirectory(backlog *ondisk.IndexWriter, m wire.NameMove, to dirEntry) error {
	if _, err := ondisk.Resolve(to.brick, m.ID); !errors.Is(err, fs.ErrNotExist) {
		return errors.Join(errChanged, err)
	}
	made := dirEntry{
		brick: to.brick, dir: ondisk.MetaPath(to.brick), lookUp: func(wire.Name) error { return nil },
		Name: wire.Name{Base: []byte(ondisk.NewDirectoryName(m.ID))},
	}
	if err := os.Mkdir(made.path(), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	defer func() { _ = unix.Rmdir(made.path()) }() // It is still there only after a failure.
	if err := unix.Lsetxattr(made.path(), ondisk.GFIDAttribute, m.ID[:], 0); err != nil {
		return fmt.Errorf("give a new directory its id: %w", err)
	}
	if err := markChanged(backlog, m.ID, made.path()); err != nil {
		return err
	}
	if err := to.vacate(m); err != nil {
		return err
	}
	return made.move(m.ID, to, false)
}
