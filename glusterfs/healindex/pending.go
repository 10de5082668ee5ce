package healindex

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
)

// PendingMarker is what a brick must note before empty bricks join it.
type PendingMarker struct {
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
func (h PendingMarker) Mark() (found bool, err error) {
	// Replicas count pending data, metadata and entry changes in 32 bits each.
	// A data count on a directory has all of it healed, not just noted names.
	names, counters, width := []string{ondisk.ECDirty}, 2, 8
	if h.Kind == state.Replicate {
		names, counters, width = nil, 3, 4
		for _, slot := range h.Slots {
			names = append(names, ondisk.AFRPrefix+slot)
		}
	}
	files := []string{filepath.Join(ondisk.XattropPath(h.Path), ondisk.RootGFID().String())}
	for _, id := range h.Replaced {
		files = append(files, ondisk.ReplacedPath(h.Path, id))
	}

	found = true
	for _, name := range names {
		was, err := ondisk.RaiseCounters(h.Path+"/", name, slices.Repeat([]bool{true}, counters), width)
		if err != nil {
			return false, fmt.Errorf("set %s on %s: %w", name, h.Path, err)
		}
		found = found && was
	}
	for _, file := range files {
		was, err := ondisk.Touch(file)
		if err != nil {
			return false, fmt.Errorf("mark the brick for healing: %w", err)
		}
		found = found && was
	}
	// An earlier call may have died before its own syncs.
	for _, file := range files {
		err = errors.Join(err, ondisk.Sync(file), ondisk.Sync(filepath.Dir(file)), ondisk.Sync(filepath.Dir(filepath.Dir(file))))
	}
	return found, errors.Join(err, ondisk.Sync(h.Path))
}

// Replaced reports whether the brick at path has seen another brick replaced.
// That outlasts any restore of the pool's records.
func Replaced(path string, other uuid.UUID) (bool, error) {
	_, err := os.Lstat(ondisk.ReplacedPath(path, other))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
