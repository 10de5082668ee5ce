package healindex_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/glusterfs/bricktest"
	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
)

func TestRelistingFindsWhatBlamesTheSlotsAndCanBeHealed(t *testing.T) {
	b := bricktest.New(t)
	backlog := ondisk.IndexWriter{Brick: b.Path}
	file := func(name, slot string, count uint64) uuid.UUID {
		gfid := uuid.New()
		path := b.Identified(b.Create(ondisk.HandlePath(b.Path, gfid)), gfid)
		if name != "" {
			require.NoError(t, os.Link(path, filepath.Join(b.Path, name)))
		}
		b.Mark(path, ondisk.AFRPrefix+slot, count)
		return gfid
	}
	listed := file("listed", "new", 1)
	require.NoError(t, backlog.Add(listed))
	directory := func(gfid, parent uuid.UUID, name string) uuid.UUID {
		require.NoError(t, os.MkdirAll(filepath.Dir(ondisk.HandlePath(b.Path, gfid)), 0o700))
		require.NoError(t, os.Symlink("../../"+bricktest.Handle(parent)+"/"+name, ondisk.HandlePath(b.Path, gfid)))
		return gfid
	}
	ring, deep := uuid.New(), ondisk.RootGFID()
	directory(ring, ring, "ring")
	for range 17 {
		deep = directory(uuid.New(), deep, strings.Repeat("d", 255))
	}
	want := map[uuid.UUID]bool{
		listed: true, file("dropped", "new", 1): true,
		file("healed", "new", 0): false, file("unrelated", "other", 1): false, file("", "new", 1): false, ring: false, deep: false,
	}

	_, err := healindex.Relist(b.Path, []string{"new"}, func() bool { return false })
	require.ErrorIs(t, err, ondisk.ErrUnwanted)
	found, err := healindex.Relist(b.Path, []string{"new"}, func() bool { return true })
	require.NoError(t, err)
	require.Equal(t, 1, found)
	for gfid, isListed := range want {
		_, err := os.Lstat(backlog.EntryPath(gfid))
		require.Equal(t, isListed, err == nil, gfid)
	}
}
