package heal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/state/wire"
)

const (
	replicaPrefix = "trusted.afr."
	replicaDirty  = "trusted.afr.dirty"
	disperseDirty = "trusted.ec.dirty"

	// SettleTime is well above the second for which a client keeps a file
	// marked after its last write.
	SettleTime = 3 * time.Second
	// maxDepth is the deepest that a directory can lie within PATH_MAX.
	maxDepth = unix.PathMax / 2
	// maxAttribute is the kernel's limit on a value, and on a list of names.
	maxAttribute = 64 << 10
)

// marks is what a file's attributes say about its copies.
type marks struct {
	// blames names the slots that are known to have missed a change.
	blames []string
	// kinds says what each of them missed.
	kinds wire.Marks
	// failed is set if a change is known to have missed some fragment.
	failed bool
	// open is set if a change began and has not been seen to end.
	open    bool
	changed time.Time
	written time.Time
	// listed is when a directory last gained or lost a name. It is zero for a file.
	listed time.Time
}

func (m marks) needHeal(started, now time.Time) bool {
	if m.failed || len(m.blames) > 0 {
		return true
	}
	// A time far ahead is from before the clock was set back.
	return m.open && (m.changed.Before(started) || now.Sub(m.changed).Abs() > SettleTime)
}

func (m *marks) note(name string, value []byte, isDir bool) {
	if !slices.ContainsFunc(value, func(b byte) bool { return b != 0 }) {
		return
	}
	switch name {
	case replicaDirty:
		m.open = true
	case disperseDirty:
		// The holder of the file's lock adds one to a counter, and takes it
		// off again if every brick kept up. A directory is marked only when
		// a brick is already missing.
		m.open, m.failed = true, isDir
		for ; len(value) >= 8; value = value[8:] {
			m.failed = m.failed || binary.BigEndian.Uint64(value) > 1
		}
	default:
		// On a directory the first count only widens a heal that the others ask
		// for. A heal from another brick can leave it behind, and none clears it.
		if isDir && len(value) == 12 && [8]byte(value[4:]) == [8]byte{} {
			return
		}
		m.blames = append(m.blames, strings.TrimPrefix(name, replicaPrefix))
		noteKinds(&m.kinds, strings.TrimPrefix(name, replicaPrefix), value)
	}
}

func readMarks(brick string, gfid uuid.UUID) (marks, error) {
	path, err := locate(brick, gfid)
	if err != nil {
		return marks{}, err
	}
	return marksAt(path)
}

func marksAt(path string) (marks, error) {
	names, err := listAttributes(path)
	if err != nil {
		return marks{}, &fs.PathError{Op: "list attributes of", Path: path, Err: err}
	}
	values := map[string][]byte{}
	for _, name := range names {
		if name != disperseDirty && !strings.HasPrefix(name, replicaPrefix) {
			continue
		}
		value := make([]byte, 64)
		n, err := unix.Lgetxattr(path, name, value)
		if errors.Is(err, unix.ENODATA) {
			continue
		} else if err != nil {
			return marks{}, &fs.PathError{Op: "read " + name + " of", Path: path, Err: err}
		}
		values[name] = value[:n]
	}
	// The time is read last. Read first, it could be that of an idle file
	// which a write marked a moment later.
	var stat unix.Stat_t
	if err := unix.Lstat(path, &stat); err != nil {
		return marks{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	m := marks{changed: time.Unix(stat.Ctim.Unix()), written: time.Unix(stat.Mtim.Unix())}
	isDir := stat.Mode&unix.S_IFMT == unix.S_IFDIR
	if isDir {
		m.listed = time.Unix(stat.Mtim.Unix())
	}
	m.kinds.Empty = isDir || stat.Size == 0
	for name, value := range values {
		m.note(name, value, isDir)
	}
	return m, nil
}

func listAttributes(path string) ([]string, error) {
	list := make([]byte, 1024)
	n, err := unix.Llistxattr(path, list)
	if errors.Is(err, unix.ERANGE) {
		list = make([]byte, maxAttribute)
		n, err = unix.Llistxattr(path, list)
	}
	if err != nil {
		return nil, err
	}
	return strings.Split(string(list[:n]), "\x00"), nil
}

// locate finds a path to the inode with that gfid. The handle of a file is a
// hard link. That of a directory is a symbolic link through its parent's
// handle, and the kernel would follow no more than 40 of those.
func locate(brick string, gfid uuid.UUID) (string, error) {
	var below string
	for range maxDepth {
		if gfid == (uuid.UUID{15: 1}) {
			return filepath.Join(brick, below), nil
		}
		handle := handleOf(brick, gfid)
		target, err := os.Readlink(handle)
		if err != nil && !errors.Is(err, unix.EINVAL) {
			return "", err
		}
		parent, name, isDir := parseDirectoryHandle(target)
		// A user's link can read like that of a directory, but has a second name.
		var stat unix.Stat_t
		if !isDir || (unix.Lstat(handle, &stat) == nil && stat.Nlink > 1) {
			return filepath.Join(handle, below), nil
		}
		gfid, below = parent, filepath.Join(name, below)
	}
	return "", fmt.Errorf("follow the handles above directory %s: %w", gfid, unix.ELOOP)
}

func handleOf(brick string, gfid uuid.UUID) string {
	id := gfid.String()
	return filepath.Join(brick, ".glusterfs", id[:2], id[2:4], id)
}

// parseDirectoryHandle reads a link of the form ../../aa/bb/PARENT/NAME.
func parseDirectoryHandle(target string) (parent uuid.UUID, name string, ok bool) {
	parts := strings.Split(target, "/")
	if len(parts) != 6 || parts[0] != ".." || parts[1] != ".." || parts[5] == ".." {
		return uuid.Nil, "", false
	}
	parent, ok = parseGFID(parts[4])
	return parent, parts[5], ok
}
