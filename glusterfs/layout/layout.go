// Package layout has the directories of a mounted volume share their new files
// among all its subvolumes. It moves no file.
package layout

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	fixAttribute  = "distribute.fix.layout"
	infoAttribute = "trusted.glusterfs.pathinfo"
	// infoLimit is the most that the kernel passes as an attribute, and
	// rangesLimit about where GlusterFS cuts off a list of ranges.
	infoLimit   = 64 << 10
	rangesLimit = 8000
)

// Fix visits the directories below root, each before its contents and these in
// order of name. It passes over those up to the path after, which is empty to
// begin with. It calls progress with each path up to which all are done, and
// ends if that fails. A directory that fails does not hold up the others.
func Fix(root *os.File, subvols int, after string, progress func(done string) error) error {
	info := make([]byte, infoLimit)
	return walk(root, after, func(dir *os.File) error { return fix(dir, subvols, info) }, progress)
}

func fix(dir *os.File, subvols int, info []byte) error {
	if err := unix.Fsetxattr(int(dir.Fd()), fixAttribute, []byte("yes"), 0); err != nil {
		return err
	}
	// GlusterFS succeeds also if it had to leave out a subvolume that is down.
	n, err := unix.Fgetxattr(int(dir.Fd()), infoAttribute, info)
	switch {
	case errors.Is(err, unix.E2BIG), errors.Is(err, unix.ERANGE):
		return nil // The volume has too many bricks for the answer to fit.
	case err != nil:
		return err
	case !covers(string(info[:n]), subvols):
		return errors.New("a subvolume is out of reach, and got no share")
	}
	return nil
}

// covers reports whether a directory's description gives each subvolume a range
// of hashes. It ends like "(v-dht-layout (v-replicate-0 0 4294967295) (v-replicate-1 0 0)))".
func covers(info string, subvols int) bool {
	ranges := info[max(0, strings.LastIndex(info, "-dht-layout ")):]
	found := regexp.MustCompile(`\(\S+ (\d+) (\d+)\)`).FindAllStringSubmatch(ranges, -1)
	empty := slices.ContainsFunc(found, func(r []string) bool { return r[1] == r[2] })
	return !empty && (len(found) == subvols || len(ranges) > rangesLimit)
}

type walker struct {
	after    []string
	visit    func(*os.File) error
	progress func(string) error
	// failure is that of the first directory that failed.
	failure error
	done    string
}

func walk(root *os.File, after string, visit func(*os.File) error, progress func(string) error) error {
	w := walker{visit: visit, progress: progress, done: after}
	if after != "" {
		w.after = strings.FieldsFunc(after, func(r rune) bool { return r == '/' })
	}
	return cmp.Or(w.enter(root, ".", nil), w.failure)
}

// enter handles the directory name in parent, whose path is at. Only progress
// can make it fail.
func (w *walker) enter(parent *os.File, name string, at []string) error {
	done := len(w.after) > 0 && slices.Compare(at, w.after) <= 0
	if done && !slices.Equal(at, w.after[:min(len(at), len(w.after))]) {
		return nil
	}
	fd, err := unix.Openat(int(parent.Fd()), name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		w.note(at, err)
		return nil
	}
	dir := os.NewFile(uintptr(fd), fmt.Sprintf("/proc/self/fd/%d", fd))
	defer dir.Close()
	if !done {
		if w.note(at, w.visit(dir)); w.failure == nil {
			w.done = "/" + path.Join(at...)
		}
		if err := w.progress(w.done); err != nil {
			return err
		}
	}
	children, err := subdirectories(dir)
	w.note(at, err)
	for _, child := range children {
		if err := w.enter(dir, child, append(slices.Clip(at), child)); err != nil {
			return err
		}
	}
	return nil
}

// note overlooks a directory that a client has removed or replaced meanwhile.
func (w *walker) note(at []string, err error) {
	gone := len(at) > 0 && slices.ContainsFunc([]error{unix.ENOENT, unix.ESTALE, unix.ENOTDIR}, func(e error) bool { return errors.Is(err, e) })
	if err != nil && !gone && w.failure == nil {
		w.failure = fmt.Errorf("directory %q: %w", "/"+path.Join(at...), err)
	}
}

func subdirectories(dir *os.File) (names []string, err error) {
	for err == nil {
		var entries []os.DirEntry
		entries, err = dir.ReadDir(1024)
		for _, entry := range entries {
			if entry.IsDir() {
				names = append(names, entry.Name())
			}
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	slices.Sort(names)
	return names, err
}
