package splitdir

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// Find holds some names against two bricks of different subvolumes. It returns
// the directories that these have under several names, or cannot reach, with the names.
func Find(
	ctx context.Context, names []wire.Name, bricks ...func(context.Context, wire.NameQuery) (wire.NameAnswer, error),
) (map[uuid.UUID][]wire.Name, error) {
	known := map[uuid.UUID][]wire.Name{}
	var ids []uuid.UUID
	// has says which of them each brick has under one of the names.
	has := make([]map[uuid.UUID]bool, len(bricks))
	for at, ask := range bricks {
		a, err := ask(ctx, wire.NameQuery{IDs: names})
		if err != nil || len(a.IDs) != len(names) {
			return nil, errors.Join(errors.New("a brick did not say where names lead"), err)
		}
		has[at] = map[uuid.UUID]bool{}
		for i, id := range a.IDs {
			if id == uuid.Nil {
				continue
			}
			if known[id] == nil {
				ids = append(ids, id)
			}
			known[id], has[at][id] = compare.WithName(known[id], names[i]), true
		}
	}
	unreached, files := map[uuid.UUID]bool{}, map[uuid.UUID]bool{}
	for at, ask := range bricks {
		a, err := ask(ctx, wire.NameQuery{Names: ids})
		if err != nil || len(a.Names) != len(ids) {
			return nil, errors.Join(errors.New("a brick did not name its directories"), err)
		}
		for i, id := range ids {
			switch found := a.Names[i]; {
			case found.IsDir:
				known[id] = compare.WithName(known[id], found.Known...)
			case found.Present:
				files[id] = true
			case has[at][id]:
				unreached[id] = true
			}
		}
	}
	for id, names := range known {
		if files[id] || (len(names) == 1 && !unreached[id]) {
			delete(known, id)
		}
	}
	return known, nil
}

// EachDirectory visits the name of every directory of a brick, in batches.
func EachDirectory(brick string, visit func([]wire.Name) error) error {
	var batch []wire.Name
	var enter func(path string, id uuid.UUID) error
	enter = func(path string, id uuid.UUID) error {
		bases, _, err := subdirectoriesOf(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENAMETOOLONG) {
			return nil
		}
		for _, base := range bases {
			if err != nil || (path == brick && strings.HasPrefix(base, ondisk.MetaDir)) {
				continue
			}
			batch = append(batch, wire.Name{Directory: id, Base: []byte(base)})
			if len(batch) >= compare.NameBatch {
				batch, err = nil, visit(batch)
			}
			below := filepath.Join(path, base)
			child, _ := ondisk.GFIDIn(path, base)
			if err == nil && child != uuid.Nil && (!ondisk.IsLeaf(below) || !ondisk.CountsSubdirectories(below)) {
				err = enter(below, child)
			}
		}
		return err
	}
	if err := enter(brick, ondisk.RootGFID()); err != nil || len(batch) == 0 {
		return err
	}
	return visit(batch)
}

// subdirectoriesOf also reports whether the directory has any entry.
func subdirectoriesOf(path string) (bases []string, holds bool, _ error) {
	dir, err := ondisk.OpenDirectory(path)
	if err != nil {
		return nil, false, err
	}
	defer dir.Close()
	for {
		entries, err := dir.ReadDir(compare.NameBatch)
		if errors.Is(err, io.EOF) {
			return bases, holds, nil
		} else if err != nil {
			return nil, holds, err
		}
		for _, e := range entries {
			holds = true
			if e.IsDir() {
				bases = append(bases, e.Name())
			}
		}
	}
}
