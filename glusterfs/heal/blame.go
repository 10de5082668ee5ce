package heal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/internal/crash"
	"github.com/bricklayer-storage/bricklayer/state"
)

// Handover is what a brick must note before empty bricks join it.
type Handover struct {
	// Path is the brick's directory. Its file system must be mounted.
	Path string
	Kind state.SubvolKind
	// Slots names the slots of the empty bricks.
	Slots []string
	// Replaced lists the bricks that had those slots.
	Replaced []uuid.UUID
}

// Mark has the brick's root blame the slots and enters it in the backlog, from
// where a heal spreads to every file. It works whether or not the brick runs,
// and its work is on disk when it returns.
//
// found is set if there was nothing left to do. Only that proves the marks: a
// running brick that updates the same attribute can undo a write.
func (h Handover) Mark() (found bool, err error) {
	// Replicas count pending data, metadata and entry changes in 32 bits each.
	// A data count on a directory has all of it healed, not just noted names.
	names, counters, width := []string{disperseDirty}, 2, 8
	if h.Kind == state.Replicate {
		names, counters, width = nil, 3, 4
		for _, slot := range h.Slots {
			names = append(names, replicaPrefix+slot)
		}
	}
	files := []string{filepath.Join(XattropIndex(h.Path), uuid.UUID{15: 1}.String())}
	for _, id := range h.Replaced {
		files = append(files, replacedNote(h.Path, id))
	}

	found = true
	for _, name := range names {
		was, err := RaiseCounters(h.Path+"/", name, slices.Repeat([]bool{true}, counters), width)
		if err != nil {
			return false, fmt.Errorf("set %s on %s: %w", name, h.Path, err)
		}
		found = found && was
	}
	for _, file := range files {
		was, err := Touch(file)
		if err != nil {
			return false, fmt.Errorf("mark the brick for healing: %w", err)
		}
		found = found && was
	}
	// An earlier call may have died before its own syncs.
	for _, file := range files {
		err = errors.Join(err, Sync(file), Sync(filepath.Dir(file)), Sync(filepath.Dir(filepath.Dir(file))))
	}
	return found, errors.Join(err, Sync(h.Path))
}

// Replaced reports whether the brick at path has seen another brick replaced.
// That outlasts any restore of the pool's records.
func Replaced(path string, other uuid.UUID) (bool, error) {
	_, err := os.Lstat(replacedNote(path, other))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

func replacedNote(path string, brick uuid.UUID) string {
	return filepath.Join(path, ".glusterfs", "replaced", brick.String())
}

// RaiseCounters makes the chosen big-endian counters of an attribute at least one. It
// follows no link.
func RaiseCounters(path, name string, chosen []bool, width int) (was bool, err error) {
	value := make([]byte, len(chosen)*width)
	if _, err := unix.Lgetxattr(path, name, value); err != nil && !errors.Is(err, unix.ENODATA) {
		return false, err
	}
	was = true
	for i, wanted := range chosen {
		if end := (i + 1) * width; wanted && binary.BigEndian.Uint32(value[end-4:]) == 0 {
			value[end-1], was = 1, false
		}
	}
	if was {
		return true, nil
	}
	err = unix.Lsetxattr(path, name, value, 0)
	crash.Point("blamed a slot")
	return false, err
}

func Touch(path string) (was bool, err error) {
	if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return false, err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	return false, file.Close()
}

func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
