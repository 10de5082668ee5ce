package ondisk

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// DirtyGrace is well above the second for which a client keeps a file
// marked after its last write.
const DirtyGrace = 3 * time.Second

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

// NeedHeal tells marks that will stay from those of a write in progress. started is
// when the brick's process did, or zero.
func (m Marks) NeedHeal(started, now time.Time) bool {
	if m.Failed || len(m.Blames) > 0 {
		return true
	}
	// A time far ahead is from before the clock was set back.
	return m.Open && (m.Changed.Before(started) || now.Sub(m.Changed).Abs() > DirtyGrace)
}

func (m *Marks) note(name string, value []byte, isDir bool) {
	if !slices.ContainsFunc(value, func(b byte) bool { return b != 0 }) {
		return
	}
	switch name {
	case AFRDirty:
		m.Open = true
	case ECDirty:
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
		m.Blames = append(m.Blames, strings.TrimPrefix(name, AFRPrefix))
		noteKinds(&m.Kinds, strings.TrimPrefix(name, AFRPrefix), value)
	}
}

// ReadMarks reads those of the file or directory with an id.
func ReadMarks(brick string, gfid uuid.UUID) (Marks, error) {
	path, err := Locate(brick, gfid)
	if err != nil {
		return Marks{}, err
	}
	return MarksAt(path)
}

// MarksAt reads those at a path. It follows no link.
func MarksAt(path string) (Marks, error) {
	names, err := ListAttributes(path)
	if err != nil {
		return Marks{}, &fs.PathError{Op: "list attributes of", Path: path, Err: err}
	}
	values := map[string][]byte{}
	for _, name := range names {
		if name != ECDirty && !strings.HasPrefix(name, AFRPrefix) {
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

// noteKinds reads a blame, which is three counters.
func noteKinds(m *wire.Marks, slot string, value []byte) {
	for i, kind := range []*[]string{&m.Data, &m.Metadata, &m.Entries} {
		if len(value) >= 4*(i+1) && binary.BigEndian.Uint32(value[4*i:]) != 0 {
			*kind = append(*kind, slot)
		}
	}
}
