package healindex

import (
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// sampleSize bounds the files in a sample, and the names of all its
// directories together.
const sampleSize = 64

// MarksOf returns what a brick records about a file, or nil if it has no copy.
func MarksOf(brick string, gfid uuid.UUID) (*wire.Marks, error) {
	m, err := ondisk.ReadMarks(brick, gfid)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	found, err := sample(brick, map[uuid.UUID]wire.Marks{gfid: m.Kinds})
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], nil
}

// sample completes the marks of the files with the lowest ids. All replicas
// choose alike, so their samples meet on the files that they dispute.
func sample(brick string, blamed map[uuid.UUID]wire.Marks) ([]wire.Marks, error) {
	ids := slices.SortedFunc(maps.Keys(blamed), ondisk.CompareGFIDs)
	var found []wire.Marks
	names := 0
	for _, gfid := range ids[:min(len(ids), sampleSize)] {
		m := blamed[gfid]
		m.GFID = gfid
		path, err := ondisk.Locate(brick, gfid)
		if err == nil && len(m.Metadata) > 0 {
			m.Attributes, err = digestAttributes(path)
		}
		if err == nil && len(m.Entries) > 0 && names < sampleSize {
			m.Names, err = changedNames(brick, gfid, path, sampleSize-names)
			names += len(m.Names)
		}
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		found = append(found, m)
	}
	return found, nil
}

func digestAttributes(path string) (uint64, error) {
	var stat unix.Stat_t
	if err := unix.Lstat(path, &stat); err != nil {
		return 0, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	names, err := ondisk.ListAttributes(path)
	if err != nil {
		return 0, &fs.PathError{Op: "list attributes of", Path: path, Err: err}
	}
	slices.Sort(names)
	text := fmt.Appendf(nil, "%o %d %d", stat.Mode, stat.Uid, stat.Gid)
	value := make([]byte, ondisk.MaxAttribute)
	for _, name := range names {
		if !strings.HasPrefix(name, "user.") && !strings.HasPrefix(name, "system.") {
			continue
		}
		n, err := unix.Lgetxattr(path, name, value)
		if errors.Is(err, unix.ENODATA) {
			continue
		} else if err != nil {
			return 0, &fs.PathError{Op: "read " + name + " of", Path: path, Err: err}
		}
		text = fmt.Appendf(text, " %q=%x", name, value[:n])
	}
	return digest(text), nil
}

func digest(text []byte) uint64 {
	h := fnv.New64a()
	_, _ = h.Write(text) // A hash takes every write.
	return h.Sum64()
}

// changedNames looks up at most limit of the names that another replica of the
// directory at path has missed.
func changedNames(brick string, gfid uuid.UUID, path string, limit int) (map[uint64]uuid.UUID, error) {
	index, err := os.Open(ondisk.EntryChangesPath(brick, gfid))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer index.Close()
	names, err := index.Readdirnames(Limit)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	slices.Sort(names)
	found := map[uint64]uuid.UUID{}
	for _, name := range names[:min(len(names), limit)] {
		// A name that was deleted, or is being made, stands for no file.
		var file uuid.UUID
		if n, err := unix.Lgetxattr(filepath.Join(path, name), ondisk.GFIDAttribute, file[:]); err == nil && n == len(file) {
			found[digest([]byte(name))] = file
		}
	}
	return found, nil
}
