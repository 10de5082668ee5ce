package heal

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"
)

// parkingDir begins the name of the directory in which a heal keeps what it has
// unlinked. Its contents differ from brick to brick.
const parkingDir = ".glusterfs-anonymous-inode"

// BlameAll has every file and directory of a whole replica blame the slots, so
// that a heal compares all their contents. The marks are on disk when it returns
// nil. It gives up once wanted reports false.
func BlameAll(brick string, slots []string, wanted func() bool) error {
	backlog := enlister{brick: brick}
	err := eachHandle(brick, wanted, func(gfid uuid.UUID) error {
		blamed, err := blameOne(brick, gfid, slots)
		if err != nil || !blamed {
			return err
		}
		return backlog.add(gfid)
	})
	if err != nil {
		return err
	}
	if !wanted() {
		return errors.New("it was interrupted")
	}
	return Flush(brick)
}

func blameOne(brick string, gfid uuid.UUID, slots []string) (blamed bool, err error) {
	path, err := locate(brick, gfid)
	if err != nil {
		return false, err
	}
	var stat unix.Stat_t
	if err := unix.Lstat(path, &stat); err != nil {
		return false, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	// Of the counts of data, metadata and entry changes, a heal clears only
	// those that suit the file. The rest have nothing but a name to heal, or
	// are handles whose file has no name left.
	var raised int
	switch kind := stat.Mode & unix.S_IFMT; {
	case kind == unix.S_IFDIR && !strings.HasPrefix(path, filepath.Join(brick, parkingDir)):
		raised = 3
	case kind == unix.S_IFREG && stat.Nlink > 1:
		raised = 2
	default:
		return false, nil
	}
	// If another brick has since missed a write, those of the slots may have
	// the only copy of it.
	m, err := readMarks(brick, gfid)
	if err != nil || slices.ContainsFunc(m.blames, func(slot string) bool { return !slices.Contains(slots, slot) }) {
		return false, err
	}
	for _, slot := range slots {
		if _, err := raise(path, replicaPrefix+slot, raised, 3, 4); err != nil {
			return false, fmt.Errorf("mark %s: %w", path, err)
		}
	}
	return true, nil
}
