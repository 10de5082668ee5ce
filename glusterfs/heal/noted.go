package heal

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/state"
)

// A replica that takes a create, rename or removal while another is away notes the
// name in its entry-changes index, until the directory is healed.

// maxNoted bounds the directories, and the names of one, that a brick gives.
const maxNoted = 100_000

func readNoted(brick string, q state.NameQuery, a *state.NameAnswer) error {
	index := filepath.Join(brick, ".glusterfs", "indices", "entry-changes")
	if q.Noting {
		names, err := someNames(index)
		if err != nil {
			return err
		}
		for _, name := range names {
			if dir, isEntry := parseGFID(name); isEntry {
				a.Noting = append(a.Noting, dir)
			}
		}
	}
	if q.Noted != uuid.Nil {
		names, err := someNames(filepath.Join(index, q.Noted.String()))
		if err != nil {
			return err
		}
		a.Noted = column(names, func(name string) []byte { return []byte(name) })
	}
	a.Changes = make([]state.EntryChanges, len(q.Changes))
	for i, dir := range q.Changes {
		if err := inDirectory(brick, dir, func(path string) (err error) {
			a.Changes[i], err = entryChangesAt(path)
			return err
		}); err != nil {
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

func entryChangesAt(path string) (changes state.EntryChanges, _ error) {
	m, err := marksAt(path + "/.")
	if err != nil {
		return changes, err
	}
	c, err := readChangelogs(path, m.blames)
	changes.Dirty = c.dirty[entryChanges] != 0
	for slot, blame := range c.blames {
		if blame[entryChanges] != 0 {
			changes.Blames = append(changes.Blames, slot)
		}
	}
	return changes, err
}
