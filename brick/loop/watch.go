package loop

import (
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/internal/inotify"
)

// watch has the kernel note which files of a directory come, go or are written.
// It does not keep the directory's disk from being unmounted.
type watch struct {
	events *os.File
	dir    fs.FileInfo
}

// newWatch returns nil if the kernel would not see every change, or has no
// watch to spare.
func newWatch(dir *os.File) *watch {
	const changes = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_MOVE_SELF
	info, err := dir.Stat()
	if err != nil || !isLocal(dir) {
		return nil
	}
	// It blocks, which keeps it out of the runtime's poller: no event wakes the daemon.
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	if _, err := unix.InotifyAddWatch(fd, fmt.Sprintf("/proc/self/fd/%d", dir.Fd()), changes); err != nil {
		_ = unix.Close(fd)
		return nil
	}
	return &watch{events: os.NewFile(uintptr(fd), "inotify"), dir: info}
}

// changes names the files that have changed since the last call, and does not
// wait. complete is false if some may be left out, or dir is not the watched one.
func (w *watch) changes(dir *os.File) (names []string, complete bool) {
	if info, err := dir.Stat(); err != nil || !os.SameFile(info, w.dir) {
		return nil, false
	}
	waiting, err := unix.IoctlGetUint32(int(w.events.Fd()), unix.TIOCINQ)
	if err != nil || waiting == 0 {
		return nil, err == nil
	}
	events := make([]byte, waiting)
	if n, err := w.events.Read(events); err != nil || n != len(events) {
		return nil, false
	}
	for event := range inotify.Events(events) {
		// The queue has overflowed, or the directory was moved, removed or unmounted.
		if event.Name == "" {
			return names, false
		}
		names = append(names, event.Name)
	}
	return names, true
}
