package ecdir

import (
	"errors"
	"io/fs"
	"os"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
)

// NeedsEntryCheck is a disperse brick's note that directories were healed, and that their
// names have not been compared since. Its value is the brick's directory.
//
// A comparison renames the note as it begins, so one that is made meanwhile stays.
type NeedsEntryCheck string

func (d NeedsEntryCheck) due() string {
	return ondisk.EntryCheckDuePath(string(d))
}

func (d NeedsEntryCheck) running() string {
	return ondisk.EntryCheckRunningPath(string(d))
}

// Set makes the note.
func (d NeedsEntryCheck) Set() error {
	_, err := ondisk.Touch(d.due())
	return err
}

// IsSet reports whether there is a note. In this order it cannot miss a rename.
func (d NeedsEntryCheck) IsSet() bool {
	exists := func(path string) bool {
		_, err := os.Lstat(path)
		return !errors.Is(err, fs.ErrNotExist)
	}
	return exists(d.due()) || exists(d.running())
}

// Resolve runs compare, and drops the earlier notes if that returns nil.
func (d NeedsEntryCheck) Resolve(compare func() error) error {
	if err := os.Rename(d.due(), d.running()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := compare(); err != nil {
		return err
	}
	if err := os.Remove(d.running()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
