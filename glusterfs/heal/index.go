package heal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"
)

// An index entry is a hard link to a base file, whose name is new at each start of
// the brick. A brick that has no room for the base file or the link carries on without
// the entry. The file then blames a slot, and no heal or report finds it.

func indicesOf(brick string) string { return filepath.Join(brick, ".glusterfs", "indices") }

// XattropIndex is the directory in which a brick lists the files that blame a slot.
func XattropIndex(brick string) string { return filepath.Join(indicesOf(brick), "xattrop") }

// MakeIndexBases makes the base files of a running brick before they are needed,
// and removes the unused ones of its earlier runs. It learns their name from an
// entry that it has indexName put in the root's entry-changes.
func MakeIndexBases(brick string, indexName func(name string) error) error {
	const entryChanges, sample = "entry-changes", ".glusterfs"
	entry := filepath.Join(indicesOf(brick), entryChanges, uuid.UUID{15: 1}.String(), sample)
	_ = os.Remove(entry) // One from an earlier run would lead to that run's base.
	if err := indexName(sample); err != nil {
		return err
	}
	linked, err := os.Lstat(entry)
	if err = errors.Join(err, os.Remove(entry)); err != nil {
		return err
	}
	var run string
	for _, index := range []string{entryChanges, "xattrop", "dirty"} {
		dir := filepath.Join(indicesOf(brick), index)
		bases, err := basesIn(dir)
		if errors.Is(err, fs.ErrNotExist) {
			continue // A disperse brick has no dirty index.
		} else if err != nil {
			return err
		}
		for _, base := range bases {
			if id := strings.TrimPrefix(base.Name(), index+"-"); os.SameFile(base, linked) {
				run = id
			} else if id != run && base.Sys().(*syscall.Stat_t).Nlink == 1 {
				_ = os.Remove(filepath.Join(dir, base.Name())) // The brick may be doing the same.
			}
		}
		if run == "" {
			return fmt.Errorf("%s has no base file", dir)
		}
		if _, err := Touch(filepath.Join(dir, index+"-"+run)); err != nil {
			return err
		}
	}
	return nil
}

func basesIn(index string) (bases []fs.FileInfo, _ error) {
	entries, err := os.ReadDir(index)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), filepath.Base(index)+"-") {
			if info, err := entry.Info(); err == nil {
				bases = append(bases, info)
			}
		}
	}
	return bases, err
}

// IndexGap is a brick's note that it ran out of room, so that its index may lack
// files. Its value is the brick's directory. The note is an attribute that fits in an
// inode which exists, on a directory that GlusterFS does not heal.
type IndexGap string

const indexGapAttribute = "trusted.bricklayer.index-gap"

// Note makes the note.
func (g IndexGap) Note() error { return unix.Setxattr(indicesOf(string(g)), indexGapAttribute, nil, 0) }

// Noted reports whether there is a note.
func (g IndexGap) Noted() bool {
	_, err := unix.Getxattr(indicesOf(string(g)), indexGapAttribute, nil)
	return err == nil
}

// Clear drops the note, once Reindex has succeeded.
func (g IndexGap) Clear() error {
	if err := unix.Removexattr(indicesOf(string(g)), indexGapAttribute); !errors.Is(err, unix.ENODATA) {
		return err
	}
	return nil
}
