package ondisk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// nameBatch is how many names of a directory are read between two chances to stop.
const nameBatch = 1000

// NotedNames reads the names that are noted among a file's attributes.
func NotedNames(path string, attributes []string) (names []wire.Name) {
	value := make([]byte, unix.PathMax)
	for _, attribute := range attributes {
		if !strings.HasPrefix(attribute, LinkPrefix) {
			continue
		}
		if n, err := unix.Lgetxattr(path, attribute, value); err == nil {
			parent, base, _ := strings.Cut(string(value[:n]), "/")
			id, _ := ParseGFID(parent)
			names = append(names, wire.Name{Directory: id, Base: []byte(base)})
		}
	}
	return names
}

// EachName visits the names of a directory until visit fails, or stop does, which is
// asked before each batch.
func EachName(path string, stop func() error, visit func(fs.DirEntry) error) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	for {
		if err := stop(); err != nil {
			return err
		}
		listed, err := dir.ReadDir(nameBatch)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for _, e := range listed {
			if err := visit(e); err != nil {
				return err
			}
		}
	}
}

// EachEntry visits the chosen names of a directory that have an id. The others
// are the brick's own, or are still being made.
func EachEntry(ctx context.Context, path string, chosen func(base string) bool, visit func(wire.Entry)) error {
	return EachName(path, ctx.Err, func(e fs.DirEntry) error {
		if !chosen(e.Name()) {
			return nil
		}
		id, err := GFIDIn(path, e.Name())
		if err == nil && id != uuid.Nil {
			visit(wire.Entry{Base: []byte(e.Name()), ID: id, IsDir: e.IsDir()})
		}
		return err
	})
}

// GFIDIn returns where a name in the directory at a path leads, or uuid.Nil if it is absent or has no id.
func GFIDIn(dir, base string) (id uuid.UUID, _ error) {
	if strings.Contains(base, "/") || base == ".." {
		return id, fmt.Errorf("%q is no name of a file", base)
	}
	_, err := unix.Lgetxattr(dir+"/"+base, GFIDAttribute, id[:])
	if err != nil && !errors.Is(err, unix.ENODATA) && !errors.Is(err, unix.ENOENT) {
		return id, &fs.PathError{Op: "read the id of", Path: base, Err: err}
	}
	return id, nil
}

// GFIDOf is GFIDIn for a directory that is known by its id.
func GFIDOf(brick string, name wire.Name) (id uuid.UUID, err error) {
	err = InDirectory(brick, name.Directory, func(path string) (err error) {
		id, err = GFIDIn(path, string(name.Base))
		return err
	})
	return id, err
}

// ReadDirectory lists a directory that it opens as OpenDirectory does.
func ReadDirectory(path string) ([]fs.DirEntry, error) {
	dir, err := OpenDirectory(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.ReadDir(-1)
}

// OpenDirectory opens no link or pipe that a client has made under the name.
func OpenDirectory(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
}

// LockMoves keeps others from moving a brick's names until the file is closed.
func LockMoves(brick string, how int) (*os.File, error) {
	lock, err := os.Open(IndicesPath(brick))
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(lock.Fd()), how); err != nil {
		return nil, errors.Join(os.NewSyscallError("wait for another move", err), lock.Close())
	}
	return lock, nil
}

// NameNote is the attribute in which GlusterFS notes a name of a file.
func NameNote(name wire.Name) (attribute string, value []byte) {
	value = fmt.Appendf(nil, "%s/%s", name.Directory, name.Base)
	return fmt.Sprintf("%s%016x", LinkPrefix, xxhash.Sum64(value)), value
}
