package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
)

// descriptors holds what a mux process has open, by descriptor. A brick
// keeps its root and its own directories open from its start until the last of
// its work is done, so this is the kernel's word on which bricks are there.
type descriptors map[int]string

func descriptorsOf(pid int) (descriptors, error) {
	open, err := readDescriptors(pid)
	if err != nil {
		return nil, err
	}
	// A process that is ending shows nothing, while its threads may still write.
	return open, checkAttachLog(pid)
}

func readDescriptors(pid int) (descriptors, error) {
	dir, err := os.Open(fmt.Sprintf("/proc/%d/fd", pid))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	if err != nil {
		return nil, err
	}
	open := make(descriptors, len(names))
	for _, name := range names {
		fd, _ := strconv.Atoi(name) // every name is a number
		if open[fd], err = targetOf(pid, fd); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return open, nil
}

func targetOf(pid, fd int) (string, error) {
	target, err := os.Readlink(descriptorPath(pid, fd))
	return strings.TrimSuffix(target, " (deleted)"), err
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
