package heal

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Doubt is a disperse brick's note that directories were healed, and that their
// names have not been compared since. Its value is the brick's directory.
//
// A comparison renames the note as it begins, so one that is made meanwhile stays.
type Doubt string

func (d Doubt) raised() string { return filepath.Join(string(d), ".glusterfs", "names-in-doubt") }
func (d Doubt) takenUp() string {
	return filepath.Join(string(d), ".glusterfs", "names-being-compared")
}

// Raise makes the note.
func (d Doubt) Raise() error {
	_, err := Touch(d.raised())
	return err
}

// Stands reports whether there is a note. In this order it cannot miss a rename.
func (d Doubt) Stands() bool {
	exists := func(path string) bool {
		_, err := os.Lstat(path)
		return !errors.Is(err, fs.ErrNotExist)
	}
	return exists(d.raised()) || exists(d.takenUp())
}

// Resolve runs compare, and drops the earlier notes if that returns nil.
func (d Doubt) Resolve(compare func() error) error {
	if err := os.Rename(d.raised(), d.takenUp()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := compare(); err != nil {
		return err
	}
	if err := os.Remove(d.takenUp()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
