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
	// MaxAttribute is the kernel's limit on a value, and on a list of names.
	MaxAttribute = 64 << 10
)

// Marks is what a file's attributes say about its copies.
type Marks struct {
	// Blames names the slots that are known to have missed a change.
	Blames []string
	// Kinds says what each of them missed.
	Kinds wire.Marks
	// Failed is set if a change is known to have missed some fragment.
	Failed bool
	// Open is set if a change began and has not been seen to end.
	Open    bool
	Changed time.Time
	Written time.Time
	// Listed is when a directory last gained or lost a name. It is zero for a file.
	Listed time.Time
}

func (m Marks) NeedHeal(started, now time.Time) bool {
	if m.Failed || len(m.Blames) > 0 {
		return true
	}
	// A time far ahead is from before the clock was set back.
	return m.Open && (m.Changed.Before(started) || now.Sub(m.Changed).Abs() > SettleTime)
}

func (m *Marks) note(name string, value []byte, isDir bool) {
	if !slices.ContainsFunc(value, func(b byte) bool { return b != 0 }) {
		return
	}
	switch name {
	case replicaDirty:
		m.Open = true
	case disperseDirty:
		// The holder of the file's lock adds one to a counter, and takes it
		// off again if every brick kept up. A directory is marked only when
		// a brick is already missing.
		m.Open, m.Failed = true, isDir
		for ; len(value) >= 8; value = value[8:] {
			m.Failed = m.Failed || binary.BigEndian.Uint64(value) > 1
		}
	default:
		// On a directory the first count only widens a heal that the others ask
		// for. A heal from another brick can leave it behind, and none clears it.
		if isDir && len(value) == 12 && [8]byte(value[4:]) == [8]byte{} {
			return
		}
		m.Blames = append(m.Blames, strings.TrimPrefix(name, replicaPrefix))
		noteKinds(&m.Kinds, strings.TrimPrefix(name, replicaPrefix), value)
	}
}

func ReadMarks(brick string, gfid uuid.UUID) (Marks, error) {
	path, err := Locate(brick, gfid)
	if err != nil {
		return Marks{}, err
	}
	return MarksAt(path)
}

func MarksAt(path string) (Marks, error) {
	names, err := ListAttributes(path)
	if err != nil {
		return Marks{}, &fs.PathError{Op: "list attributes of", Path: path, Err: err}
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
			return Marks{}, &fs.PathError{Op: "read " + name + " of", Path: path, Err: err}
		}
		values[name] = value[:n]
	}
	// The time is read last. Read first, it could be that of an idle file
	// which a write marked a moment later.
	var stat unix.Stat_t
	if err := unix.Lstat(path, &stat); err != nil {
		return Marks{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	m := Marks{Changed: time.Unix(stat.Ctim.Unix()), Written: time.Unix(stat.Mtim.Unix())}
	isDir := stat.Mode&unix.S_IFMT == unix.S_IFDIR
	if isDir {
		m.Listed = time.Unix(stat.Mtim.Unix())
	}
	m.Kinds.Empty = isDir || stat.Size == 0
	for name, value := range values {
		m.note(name, value, isDir)
	}
	return m, nil
}

func ListAttributes(path string) ([]string, error) {
	list := make([]byte, 1024)
	n, err := unix.Llistxattr(path, list)
	if errors.Is(err, unix.ERANGE) {
		list = make([]byte, MaxAttribute)
		n, err = unix.Llistxattr(path, list)
	}
	if err != nil {
		return nil, err
	}
	return strings.Split(string(list[:n]), "\x00"), nil
}

// Locate finds a path to the inode with that gfid. The handle of a file is a
// hard link. That of a directory is a symbolic link through its parent's
// handle, and the kernel would follow no more than 40 of those.
func Locate(brick string, gfid uuid.UUID) (string, error) {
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
		parent, name, isDir := ParseDirectoryHandle(target)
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

// ParseDirectoryHandle reads a link of the form ../../aa/bb/PARENT/NAME.
func ParseDirectoryHandle(target string) (parent uuid.UUID, name string, ok bool) {
	parts := strings.Split(target, "/")
	if len(parts) != 6 || parts[0] != ".." || parts[1] != ".." || parts[5] == ".." {
		return uuid.Nil, "", false
	}
	parent, ok = ParseGFID(parts[4])
	return parent, parts[5], ok
}
