package process

import (
	"slices"
	"strings"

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
		if strings.Contains(target+"/", "/.glusterfs/") && !slices.ContainsFunc(roots, func(root string) bool { return within(target, root) }) {
			found = append(found, fd)
		}
	}
	return found
}
