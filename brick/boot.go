package brick

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/internal/durable"
)

const (
	// cleanStopName, in the state directory, holds the id of a boot that ended with every write on disk.
	cleanStopName = "clean-stop"
	// troubleName, in the run directory, says that a brick may have lost writes during this boot.
	troubleName = "boot-trouble"
)

// bootOf returns an id that is new whenever the host may have lost writes, and when the
// present boot began. So the id outlasts the daemon and a clean shutdown, and no power cut.
// A host that shares its kernel, as a container does, shows a new life by an empty runDir.
//
// It uses up the note of a clean stop, so call it before any brick starts.
func bootOf(runDir, stateDir string) (uuid.UUID, time.Time, error) {
	kernel, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return uuid.Nil, time.Time{}, err
	}
	note := filepath.Join(runDir, "boot")
	life, err := linkOnce(note, uuid.NewString())
	if err != nil {
		return uuid.Nil, time.Time{}, err
	}
	info, err := os.Lstat(note)
	if err != nil {
		return uuid.Nil, time.Time{}, err
	}
	id, err := carryOver(uuid.NewSHA1(uuid.Nil, append(kernel, life...)), runDir, stateDir)
	return id, info.ModTime(), err
}

// carryOver returns the id of the boot before if that stopped cleanly, and otherwise own.
func carryOver(own uuid.UUID, runDir, stateDir string) (uuid.UUID, error) {
	note, id := filepath.Join(stateDir, cleanStopName), own
	text, readErr := os.ReadFile(note)
	if last, err := uuid.ParseBytes(text); err == nil {
		id = last
	}
	kept, err := linkOnce(filepath.Join(runDir, "boot-"+own.String()), id.String())
	if err != nil {
		return uuid.Nil, err
	}
	if !errors.Is(readErr, fs.ErrNotExist) {
		if err := errors.Join(os.Remove(note), durable.SyncDir(stateDir)); err != nil {
			return uuid.Nil, err
		}
	}
	return uuid.Parse(kept)
}

// linkOnce returns the text that was first kept at a path. A link is made whole or not at all.
func linkOnce(path, text string) (string, error) {
	if err := os.Symlink(text, path); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return os.Readlink(path)
}

// noteCleanStop lets the next boot keep this one's id, unless there was trouble.
func noteCleanStop(runDir, stateDir string) error {
	id, _, err := bootOf(runDir, stateDir)
	if err != nil {
		return fmt.Errorf("tell this boot from the last: %w", err)
	}
	if _, err := os.Lstat(filepath.Join(runDir, troubleName)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return durable.WriteFile(filepath.Join(stateDir, cleanStopName), []byte(id.String()), 0o600)
}

// noteTrouble keeps this boot from ending cleanly. A brick that crashes or cannot be
// mounted may be on a file system that has failed, and has dropped its last writes.
func (m *Manager) noteTrouble() {
	if _, err := linkOnce(filepath.Join(m.cfg.RunDir, troubleName), m.boot.String()); err != nil {
		m.cfg.Log.WithError(err).Warn("cannot note that a brick failed, so its files may not be compared after the next reboot")
	}
}
