package anoninode

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/internal/inotify"
)

// Watch releases parked files as the kernel reports them, ahead of the
// heal's next rename. It uses inotify directly, because fsnotify would also be
// told of every write to the files in a brick's root.
type Watch struct {
	events *os.File
	failed func(error)

	mu sync.Mutex
	// dirs and roots are keyed by watch descriptor. A brick's root is watched
	// only until its directory of anonymous inodes has been made.
	dirs, roots map[int]Dir
}

// NewWatch returns a watch that works until ctx ends, and tells failed of
// each file that it cannot release.
func NewWatch(ctx context.Context, tasks *sync.WaitGroup, failed func(error)) (*Watch, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("start inotify (see the sysctl fs.inotify.max_user_instances): %w", err)
	}
	w := &Watch{events: os.NewFile(uintptr(fd), "inotify"), failed: failed, dirs: map[int]Dir{}, roots: map[int]Dir{}}
	context.AfterFunc(ctx, func() { _ = w.events.Close() })
	tasks.Go(func() { w.run(tasks) })
	return w, nil
}

// Add watches a directory until its brick is unmounted, and releases what is in
// it already. To repeat that is harmless.
func (w *Watch) Add(p Dir) error {
	err := w.watch(w.dirs, p, string(p), unix.IN_MOVED_TO)
	if errors.Is(err, unix.ENOENT) {
		// It may be made before the root is watched.
		if err = w.watch(w.roots, p, p.Brick(), unix.IN_CREATE); err == nil {
			if err = w.watch(w.dirs, p, string(p), unix.IN_MOVED_TO); errors.Is(err, unix.ENOENT) {
				return nil
			}
		}
	}
	if err != nil {
		return fmt.Errorf("watch %s: %w", p, err)
	}
	w.leaveRoot(p)
	return p.releaseAll()
}

func (w *Watch) watch(watches map[int]Dir, p Dir, dir string, mask uint32) error {
	// The lock keeps an early event waiting for its entry. So that a disk which hangs
	// cannot hold the lock, the path is followed first.
	opened, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(opened)
	return w.control(func(fd int) error {
		descriptor, err := unix.InotifyAddWatch(fd, fmt.Sprintf("/proc/self/fd/%d", opened), mask)
		if err == nil {
			watches[descriptor] = p
		}
		return err
	})
}

func (w *Watch) leaveRoot(p Dir) {
	_ = w.control(func(fd int) error { // It fails only for a watch that has gone.
		for descriptor, of := range w.roots {
			if of == p {
				_, _ = unix.InotifyRmWatch(fd, uint32(descriptor))
			}
		}
		return nil
	})
}

// control changes the watches, unless the Watch has ended.
func (w *Watch) control(change func(fd int) error) (failure error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	conn, err := w.events.SyscallConn()
	if err == nil {
		err = conn.Control(func(fd uintptr) { failure = change(int(fd)) })
	}
	return errors.Join(err, failure)
}

func (w *Watch) run(tasks *sync.WaitGroup) {
	buffer := make([]byte, 16<<10)
	for {
		n, err := w.events.Read(buffer)
		if err != nil {
			return
		}
		for event := range inotify.Events(buffer[:n]) {
			for _, work := range w.workFor(event.Watch, event.Mask, event.Name) {
				// One brick's disk must not hold up the others.
				tasks.Go(func() {
					if err := work(); err != nil {
						w.failed(err)
					}
				})
			}
		}
	}
}

func (w *Watch) workFor(descriptor int, mask uint32, name string) (work []func() error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	dir, root := w.dirs[descriptor], w.roots[descriptor]
	switch {
	case mask&unix.IN_IGNORED != 0:
		delete(w.dirs, descriptor)
		delete(w.roots, descriptor)
	case mask&unix.IN_Q_OVERFLOW != 0:
		for _, p := range slices.Concat(slices.Collect(maps.Values(w.dirs)), slices.Collect(maps.Values(w.roots))) {
			work = append(work, func() error { return w.Add(p) })
		}
	case mask&unix.IN_MOVED_TO != 0 && dir != "":
		work = append(work, func() error { return dir.release(name) })
	case root != "" && name == filepath.Base(string(root)):
		work = append(work, func() error { return w.Add(root) })
	}
	return work
}
