package dht

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// GlusterFS hides a subvolume's errors. A lookup then says that the name does not
// exist, and a listing goes on with the next subvolume. So the walk takes no
// single answer for proof that a directory is absent.

// errUnlisted is also what a directory gives once it has been removed.
var errUnlisted = fmt.Errorf("a subvolume did not list it: %w", unix.ENOENT)

// maxTries bounds the tries at a directory that is listed and seems absent. A
// client may have removed it and made it anew.
const maxTries = 3

type walker struct {
	list     func(*os.File) ([]string, error)
	visit    func(*os.File) error
	progress func(string) error

	after []string
	// failure is that of the first directory that failed.
	failure error
	done    string
}

// place is a directory that the walk is in.
type place struct {
	parent *place
	at     []string
	dir    *os.File
	// listed has the subdirectories that it had when last asked, in order.
	listed []string
}

func (p *place) leave() {
	if p.dir != nil {
		_ = p.dir.Close() // It was only read.
	}
	p.dir, p.listed = nil, nil
}

func (w *walker) walk(root *os.File, after string) error {
	w.done, w.after = after, strings.FieldsFunc(after, func(r rune) bool { return r == '/' })
	return cmp.Or(w.enter(root, ".", &place{}), w.failure)
}

// enter handles the directory name in parent. Only progress can make it fail.
func (w *walker) enter(parent *os.File, name string, p *place) error {
	done := len(w.after) > 0 && slices.Compare(p.at, w.after) <= 0
	if done && !slices.Equal(p.at, w.after[:min(len(p.at), len(w.after))]) {
		return nil
	}
	defer p.leave()
	err := w.handle(parent, name, p, done)
	for tries := 1; absent(err); tries++ {
		if w.removed(p) {
			return nil
		}
		if tries == maxTries {
			break
		}
		p.leave()
		err = w.handle(parent, name, p, done)
	}
	if errors.Is(err, unix.ENOTDIR) {
		return nil
	}
	if err != nil && w.failure == nil {
		w.failure = fmt.Errorf("directory %q: %w", "/"+path.Join(p.at...), err)
	}
	if !done {
		if w.failure == nil {
			w.done = "/" + path.Join(p.at...)
		}
		if err := w.progress(w.done); err != nil {
			return err
		}
	}
	for _, child := range p.listed {
		if err := w.enter(p.dir, child, &place{parent: p, at: append(slices.Clip(p.at), child)}); err != nil {
			return err
		}
	}
	return nil
}

// handle opens p and lists it, and then visits it unless that is done. A visit
// may change what a listing shows.
func (w *walker) handle(parent *os.File, name string, p *place, done bool) error {
	fd, err := unix.Openat(int(parent.Fd()), name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	p.dir = os.NewFile(uintptr(fd), fmt.Sprintf("/proc/self/fd/%d", fd))
	if err := w.relist(p); err != nil || done {
		return err
	}
	return w.visit(p.dir)
}

// relist reads p twice, since an error in the middle of a listing leaves no sign.
func (w *walker) relist(p *place) error {
	var names []string
	for range 2 {
		more, err := w.list(p.dir)
		if err != nil {
			return err
		}
		names = append(names, more...)
	}
	slices.Sort(names)
	p.listed = slices.Compact(names)
	return nil
}

func absent(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ESTALE) }

// removed reports whether p's parent agrees that p does not exist.
func (w *walker) removed(p *place) bool {
	if p.parent == nil {
		return false
	}
	listed := func() bool {
		_, found := slices.BinarySearch(p.parent.listed, p.at[len(p.at)-1])
		return found
	}
	if listed() {
		if err := w.relist(p.parent); err != nil {
			return absent(err) && w.removed(p.parent)
		}
	}
	return !listed()
}

// subdirectories lists what in dir is a directory or may be one. It requires ".",
// which package os would leave out, as a sign that its subvolume answered.
func subdirectories(dir *os.File) ([]string, error) {
	if _, err := dir.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	var names []string
	buffer := make([]byte, 32<<10)
	for {
		n, err := unix.Getdents(int(dir.Fd()), buffer)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return nil, err
		case n > 0:
			names = append(names, directoriesIn(buffer[:n])...)
		case !slices.Contains(names, "."):
			return nil, errUnlisted
		default:
			return slices.DeleteFunc(names, func(name string) bool { return name == "." || name == ".." }), nil
		}
	}
}

// directoriesIn reads records of the kernel's type linux_dirent64.
func directoriesIn(records []byte) (names []string) {
	const lengthAt, typeAt, nameAt = 16, 18, 19
	for len(records) > 0 {
		length := binary.NativeEndian.Uint16(records[lengthAt:])
		if kind := records[typeAt]; kind == unix.DT_DIR || kind == unix.DT_UNKNOWN {
			name, _, _ := bytes.Cut(records[nameAt:length], []byte{0})
			names = append(names, string(name))
		}
		records = records[length:]
	}
	return names
}
