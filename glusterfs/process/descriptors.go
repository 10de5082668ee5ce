package process

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/internal/proc"
)

// descriptors holds what a mux process has open, by descriptor. A brick
// keeps its root and its own directories open from its start until the last of
// its work is done, so this is the kernel's word on which bricks are there.
type descriptors map[int]string

func descriptorsOf(pid int) (descriptors, error) {
	open, err := proc.Descriptors(pid)
	if err != nil {
		return nil, err
	}
	// A process that is ending shows nothing, while its threads may still write.
	return open, checkAttachLog(pid)
}

func within(path, root string) bool {
	rest, ok := strings.CutPrefix(path, root)
	return ok && (rest == "" || rest[0] == '/')
}

// below lists the descriptors at or under a root.
func (d descriptors) below(root string) []int {
	var found []int
	for fd, target := range d {
		if within(target, root) {
			found = append(found, fd)
		}
	}
	return found
}

// outside lists the descriptors of bricks that are under none of the roots. The
// kernel shows another path for a brick that was moved or lazily unmounted.
func (d descriptors) outside(roots []string) []int {
	var found []int
	for fd, target := range d {
		ofABrick := strings.Contains(target+"/", "/"+ondisk.MetaDir+"/")
		if ofABrick && !slices.ContainsFunc(roots, func(root string) bool { return within(target, root) }) {
			found = append(found, fd)
		}
	}
	return found
}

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
			if n, err := unix.Getxattr(path, ondisk.GFIDAttribute, id[:]); err == nil && n == len(id) {
				files = append(files, id)
			}
		}
	}
	slices.SortFunc(files, func(a, b uuid.UUID) int { return bytes.Compare(a[:], b[:]) })
	return slices.Compact(files), nil
}
