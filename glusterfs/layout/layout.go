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
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/state"
)

const fixAttribute = "distribute.fix.layout"

// Fix visits the directories below root, each before its contents and these in
// order of name. It passes over those up to the path after, which is empty to
// begin with. It calls progress with each path up to which all are done, and
// ends if that fails. A directory that fails does not hold up the others.
func Fix(root *os.File, v state.Volume, after string, progress func(done string) error) error {
	// GlusterFS succeeds also if it has to leave out a subvolume that is down.
	if err := reachesAll(root, v); err != nil {
		return err
	}
	var lost error
	return walk(root, after, func(dir *os.File) error {
		err := unix.Fsetxattr(int(dir.Fd()), fixAttribute, []byte("yes"), 0)
		lost = reachesAll(root, v)
		return cmp.Or(lost, err)
	}, func(done string) error { return cmp.Or(progress(done), lost) })
}

// reachesAll fails unless the mount has all of the volume's subvolumes up. The
// client answers that by itself.
func reachesAll(root *os.File, v state.Volume) error {
	text, err := os.ReadFile(fmt.Sprintf("/proc/self/fd/%d/.meta/graphs/active/%s-dht/private", root.Fd(), v.Name))
	if err != nil {
		return fmt.Errorf("ask the mount for its subvolumes: %w", err)
	}
	if up := subvolumesUp(string(text)); up != len(v.Subvols) {
		return fmt.Errorf("%d of the %d subvolumes are in reach", up, len(v.Subvols))
	}
	return nil
}

func subvolumesUp(private string) (up int) {
	for line := range strings.Lines(private) {
		if strings.HasPrefix(line, "subvolume_status[") && strings.HasSuffix(line, "= 1\n") {
			up++
		}
	}
	return up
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
