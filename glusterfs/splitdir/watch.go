package splitdir

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// Watch hears from the kernel of each directory that is renamed on some file systems.
type Watch struct{ events *os.File }

// Rename is the old or the new name of a directory that was renamed.
type Rename struct {
	// kind and parent are the kernel's handle of the name's directory.
	kind         int32
	parent, base string
}

// FileSystem tells file systems apart while they are mounted.
type FileSystem [2]int32

// NewWatch needs Linux 5.9.
func NewWatch() (*Watch, error) {
	fd, err := unix.FanotifyInit(unix.FAN_CLASS_NOTIF|unix.FAN_CLOEXEC|unix.FAN_NONBLOCK|unix.FAN_REPORT_DFID_NAME, unix.O_RDONLY)
	if err != nil {
		return nil, fmt.Errorf("start fanotify: %w", err)
	}
	return &Watch{os.NewFile(uintptr(fd), "fanotify")}, nil
}

// Close ends Run.
func (w *Watch) Close() error { return w.events.Close() }

// Add watches the file system of a brick until it is unmounted, which the watch does not prevent.
func (w *Watch) Add(brick string) (FileSystem, error) {
	var system unix.Statfs_t
	raw, err := w.events.SyscallConn()
	if err != nil {
		return FileSystem{}, err
	}
	var marking error
	err = raw.Control(func(fd uintptr) {
		marking = unix.FanotifyMark(int(fd), unix.FAN_MARK_ADD|unix.FAN_MARK_FILESYSTEM, unix.FAN_MOVE|unix.FAN_ONDIR, unix.AT_FDCWD, brick)
	})
	if err = errors.Join(err, marking, unix.Statfs(brick, &system)); err != nil {
		return FileSystem{}, fmt.Errorf("watch %s with fanotify: %w", brick, err)
	}
	return system.Fsid.Val, nil
}

// Run tells of moves until the watch is closed. It calls lost if the kernel has dropped some.
func (w *Watch) Run(moved func(FileSystem, Rename), lost func()) error {
	// The offsets are those of fanotify_event_metadata, and of the fanotify_event_info_fid after it.
	const maskAt, systemAt, sizeAt, kindAt, handleAt = 8, 28, 36, 40, 44
	buffer := make([]byte, 64<<10)
	for {
		n, err := w.events.Read(buffer)
		if err != nil {
			return err
		}
		for events := buffer[:n]; len(events) > 0; {
			event := events[:binary.NativeEndian.Uint32(events)]
			events = events[len(event):]
			word := func(at int) int32 { return int32(binary.NativeEndian.Uint32(event[at:])) }
			if mask := binary.NativeEndian.Uint64(event[maskAt:]); mask&unix.FAN_Q_OVERFLOW != 0 {
				lost()
			} else if mask&unix.FAN_ONDIR != 0 && len(event) > handleAt {
				end := handleAt + word(sizeAt)
				base, _, _ := bytes.Cut(event[end:], []byte{0})
				moved(FileSystem{word(systemAt), word(systemAt + 4)}, Rename{word(kindAt), string(event[handleAt:end]), string(base)})
			}
		}
	}
}

// NamesOfRenames leaves out those whose directory has gone, or is none of GlusterFS's.
func NamesOfRenames(brick string, moves []Rename) (names []wire.Name, _ error) {
	root, err := os.Open(brick)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for _, m := range moves {
		parent := unix.NewFileHandle(m.kind, []byte(m.parent))
		fd, err := unix.OpenByHandleAt(int(root.Fd()), parent, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC)
		if errors.Is(err, unix.ESTALE) || errors.Is(err, unix.ENOENT) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("find the directory of %q: %w", m.base, err)
		}
		name := wire.Name{Base: []byte(m.base)}
		if _, err := unix.Fgetxattr(fd, ondisk.GFIDAttribute, name.Directory[:]); err == nil {
			names = append(names, name)
		}
		_ = unix.Close(fd)
	}
	return names, nil
}
