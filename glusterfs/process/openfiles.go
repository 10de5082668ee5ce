package process

import (
	"bytes"
	"path/filepath"
	"slices"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/internal/proc"
)

// OpenFiles is what a brick process had open at one moment.
type OpenFiles struct {
	pid  int
	open descriptors
}

// OpenFilesOf reads the descriptors of a process. It waits for no disk.
func OpenFilesOf(pid int) (OpenFiles, error) {
	open, err := proc.Descriptors(pid)
	return OpenFiles{pid: pid, open: open}, err
}

// In lists the ids of the regular files among them that belong to one brick.
func (o OpenFiles) In(brick string) ([]uuid.UUID, error) {
	root, err := filepath.EvalSymlinks(brick)
	if err != nil {
		return nil, err
	}
	var files []uuid.UUID
	for _, fd := range o.open.below(root) {
		var stat unix.Stat_t
		var id uuid.UUID
		// It may have been closed since, or be one of the brick's own files, which have no id.
		if path := proc.DescriptorPath(o.pid, fd); unix.Stat(path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG {
			if n, err := unix.Getxattr(path, "trusted.gfid", id[:]); err == nil && n == len(id) {
				files = append(files, id)
			}
		}
	}
	slices.SortFunc(files, func(a, b uuid.UUID) int { return bytes.Compare(a[:], b[:]) })
	return slices.Compact(files), nil
}
