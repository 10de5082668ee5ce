package status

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

// Boot is one life of the host.
type Boot struct {
	// ID outlasts the daemon and not its host.
	ID uuid.UUID
	// Time is when the ID was made.
	Time time.Time
}

// BootOf returns the present boot.
// A host that shares its kernel, as a container does, shows a new life by an empty runDir.
func BootOf(runDir string) (Boot, error) {
	kernel, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return Boot{}, err
	}
	// A link is made whole or not at all.
	note := filepath.Join(runDir, bootName)
	if err := os.Symlink(uuid.NewString(), note); err != nil && !errors.Is(err, fs.ErrExist) {
		return Boot{}, err
	}
	info, err := os.Lstat(note)
	if err != nil {
		return Boot{}, err
	}
	life, err := os.Readlink(note)
	return Boot{ID: uuid.NewSHA1(uuid.Nil, append(kernel, life...)), Time: info.ModTime()}, err
}

// EndBoot gives the next daemon a new id, with or without a reboot. A disk that is not
// in use may be repaired or restored, and so lose files with no mark, as in a power cut.
func EndBoot(runDir string) error {
	if err := os.Remove(filepath.Join(runDir, bootName)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
