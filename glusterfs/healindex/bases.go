package healindex

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
)

// An index entry is a hard link to a base file, whose name is new at each start of
// the brick. A brick that has no room for the base file or the link carries on without
// the entry. The file then blames a slot, and no heal or report finds it.

// MakeBases makes the base files of a running brick before they are needed,
// and removes the unused ones of its earlier runs. It learns their name from an
// entry that it has indexName put in the root's entry-changes.
func MakeBases(brick string, indexName func(name string) error) error {
	const sample = ondisk.MetaDir
	entry := filepath.Join(ondisk.EntryChangesPath(brick, ondisk.RootGFID()), sample)
	_ = os.Remove(entry) // One from an earlier run would lead to that run's base.
	if err := indexName(sample); err != nil {
		return err
	}
	linked, err := os.Lstat(entry)
	if err = errors.Join(err, os.Remove(entry)); err != nil {
		return err
	}
	var run string
	for _, index := range []string{ondisk.EntryChangesIndex, ondisk.XattropIndex, ondisk.DirtyIndex} {
		dir := filepath.Join(ondisk.IndicesPath(brick), index)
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
		if _, err := ondisk.Touch(filepath.Join(dir, index+"-"+run)); err != nil {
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
