package brick

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/uuid"
)

// bootName, in the run directory, tells one life of the host from the next.
const bootName = "boot"

// bootOf returns an id that outlasts the daemon and not its host, and when that was made.
// A host that shares its kernel, as a container does, shows a new life by an empty runDir.
func bootOf(runDir string) (uuid.UUID, time.Time, error) {
	kernel, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return uuid.Nil, time.Time{}, err
	}
	// A link is made whole or not at all.
	note := filepath.Join(runDir, bootName)
	if err := os.Symlink(uuid.NewString(), note); err != nil && !errors.Is(err, fs.ErrExist) {
		return uuid.Nil, time.Time{}, err
	}
	info, err := os.Lstat(note)
	if err != nil {
		return uuid.Nil, time.Time{}, err
	}
	life, err := os.Readlink(note)
	return uuid.NewSHA1(uuid.Nil, append(kernel, life...)), info.ModTime(), err
}

// endBoot gives the next daemon a new id, with or without a reboot. A disk that is not
// in use may be repaired or restored, and so lose files with no mark, as in a power cut.
func endBoot(runDir string) error {
	if err := os.Remove(filepath.Join(runDir, bootName)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
