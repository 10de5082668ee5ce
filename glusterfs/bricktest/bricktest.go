// Package bricktest lays out directories as GlusterFS does its bricks, for tests.
package bricktest

import (
	"encoding/binary"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/internal/test/testns"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// Brick is a directory laid out as GlusterFS does it.
type Brick struct {
	T    *testing.T
	Path string
}

// New makes a brick that has only an empty index. It takes root.
func New(t *testing.T) Brick {
	testns.Require(t) // trusted attributes take root
	b := Brick{t, t.TempDir()}
	b.List(ondisk.XattropIndex, ondisk.XattropIndex+"-"+uuid.NewString())
	return b
}

// Create makes an empty file and the directories above it, and returns its path.
func (b Brick) Create(path string) string {
	require.NoError(b.T, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(b.T, os.WriteFile(path, nil, 0o600))
	return path
}

// List puts a name into an index.
func (b Brick) List(index, name string) {
	b.Create(filepath.Join(ondisk.IndicesPath(b.Path), index, name))
}

// Handle is the path of a handle from the directory of all handles.
func Handle(gfid uuid.UUID) string {
	id := gfid.String()
	return filepath.Join(id[:2], id[2:4], id)
}

// File makes a file that has no name, marks it and lists it.
func (b Brick) File(index, attribute string, count uint64) {
	gfid := uuid.New()
	b.Mark(b.Create(ondisk.HandlePath(b.Path, gfid)), attribute, count)
	b.List(index, gfid.String())
}

// Mark sets an attribute to one counter of 64 bits.
func (b Brick) Mark(path, attribute string, count uint64) {
	require.NoError(b.T, unix.Setxattr(path, attribute, binary.BigEndian.AppendUint64(nil, count), 0))
}

// Read reads the backlog.
func (b Brick) Read(q healindex.Query) healindex.Backlog {
	q.Path = b.Path
	backlog, err := healindex.Read(b.T.Context(), q)
	require.NoError(b.T, err)
	return backlog
}

// Blames names the slots that a directory blames.
func (b Brick) Blames(dir string) []string {
	m, err := ondisk.MarksAt(filepath.Join(b.Path, dir))
	require.NoError(b.T, err)
	return m.Blames
}

// Identified gives a path an id, and returns the path.
func (b Brick) Identified(path string, gfid uuid.UUID) string {
	require.NoError(b.T, unix.Lsetxattr(path, ondisk.GFIDAttribute, gfid[:], 0))
	return path
}

// Link makes the handle of a directory.
func (b Brick) Link(target string, gfid uuid.UUID) {
	require.NoError(b.T, os.MkdirAll(filepath.Dir(ondisk.HandlePath(b.Path, gfid)), 0o700))
	require.NoError(b.T, os.Symlink(target, ondisk.HandlePath(b.Path, gfid)))
}

// NoteName has a file note its path as its name.
func (b Brick) NoteName(path string) {
	note := ID(filepath.Dir(path)).String() + "/" + filepath.Base(path)
	require.NoError(b.T, unix.Setxattr(filepath.Join(b.Path, path), ondisk.LinkPrefix+"0", []byte(note), 0))
}

// Always wants a walk to go on.
func Always() bool { return true }

// Names maps each path of a brick to its id.
func (b Brick) Names() map[string]uuid.UUID {
	names := map[string]uuid.UUID{}
	require.NoError(b.T, filepath.WalkDir(b.Path, func(path string, e fs.DirEntry, err error) error {
		if e.Name() == ondisk.MetaDir {
			return filepath.SkipDir
		}
		name, _ := filepath.Rel(b.Path, path)
		names[name], _ = ondisk.GFIDIn(filepath.Dir(path), e.Name())
		return err
	}))
	return names
}

// NameOf turns a path into a name in a directory.
func (b Brick) NameOf(path string) wire.Name {
	return wire.Name{Directory: b.Names()[filepath.Dir(path)], Base: []byte(filepath.Base(path))}
}
