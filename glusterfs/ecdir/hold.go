package ecdir

import (
	"errors"
	"io/fs"
	"os"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/internal/durable"
)

// ErrHeld refuses a heal that is known to destroy a file.
var ErrHeld = errors.New("a full heal would destroy a file")

// HealHold is a disperse brick's note that the last comparison of its subvolume's names
// ended with ErrNameless. Its value is the brick's directory.
type HealHold string

func (h HealHold) path() string { return ondisk.HealHoldPath(string(h)) }

// Set puts the note on disk, or drops it if cause is empty.
func (h HealHold) Set(cause string) error {
	if cause != "" {
		return durable.WriteFile(h.path(), []byte(cause), 0o600)
	}
	if err := os.Remove(h.path()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Cause is empty if there is no note.
func (h HealHold) Cause() (string, error) {
	cause, err := os.ReadFile(h.path())
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(cause), err
}
