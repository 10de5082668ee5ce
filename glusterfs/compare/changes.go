package compare

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// A replica that takes a create, rename or removal while another is away notes the
// name in its entry-changes index, until the directory is healed.

// maxNoted bounds the directories, and the names of one, that a brick gives.
const maxNoted = 100_000

func readNoted(brick string, q wire.NameQuery, a *wire.NameAnswer) error {
	if q.Noting {
		names, err := someNames(filepath.Dir(ondisk.EntryChangesPath(brick, uuid.Nil)))
		if err != nil {
			return err
		}
		for _, name := range names {
			if dir, isEntry := ondisk.ParseGFID(name); isEntry {
				a.Noting = append(a.Noting, dir)
			}
		}
	}
	if q.Noted != uuid.Nil {
		names, err := someNames(ondisk.EntryChangesPath(brick, q.Noted))
		if err != nil {
			return err
		}
		a.Noted = Column(names, func(name string) []byte { return []byte(name) })
	}
	a.Changes = make([]wire.EntryChanges, len(q.Changes))
	var volume uuid.UUID
	if _, err := unix.Getxattr(brick, ondisk.VolumeIDAttribute, volume[:]); err != nil && len(q.Changes) > 0 {
		return &fs.PathError{Op: "read the volume's id of", Path: brick, Err: err}
	}
	for i, gfid := range q.Changes {
		var err error
		if a.Changes[i], err = entryChangesOf(brick, ondisk.AnonymousPath(brick, volume), gfid); err != nil {
			return err
		}
	}
	return nil
}

func someNames(path string) ([]string, error) {
	dir, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(maxNoted)
	// A directory that a heal has just removed gives ENOENT.
	if errors.Is(err, io.EOF) || errors.Is(err, unix.ENOENT) {
		err = nil
	}
	return names, err
}

// entryChangesOf is empty for what the brick lacks.
func entryChangesOf(brick, anonymous string, gfid uuid.UUID) (changes wire.EntryChanges, err error) {
	handle := ondisk.HandlePath(brick, gfid)
	var stat unix.Stat_t
	// A file's handle is one of its links. That of a directory has no other.
	if unix.Lstat(handle, &stat) == nil && stat.Nlink > 1 {
		var m ondisk.Marks
		if m, err = ondisk.MarksAt(handle); errors.Is(err, fs.ErrNotExist) {
			return changes, nil
		}
		changes.Blames, changes.Links = m.Kinds.Data, int(stat.Nlink)-1
	} else {
		err = ondisk.InDirectory(brick, gfid, func(path string) (err error) {
			changes, err = entryChangesAt(path)
			changes.Links = 1
			return err
		})
	}
	if changes.Links > 0 && ondisk.HasGFID(unix.Lgetxattr, filepath.Join(anonymous, gfid.String()), gfid) {
		changes.Links, changes.Parked = changes.Links-1, true
	}
	return changes, err
}

func entryChangesAt(path string) (changes wire.EntryChanges, _ error) {
	m, err := ondisk.MarksAt(path + "/.")
	if err != nil {
		return changes, err
	}
	c, err := ondisk.ReadChangelogs(path, m.Blames)
	changes.Dirty = c.Dirty[ondisk.EntryChanges] != 0
	for slot, blame := range c.Blames {
		if blame[ondisk.EntryChanges] != 0 {
			changes.Blames = append(changes.Blames, slot)
		}
	}
	return changes, err
}
