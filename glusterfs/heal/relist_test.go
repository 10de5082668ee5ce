package heal

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
)

func TestRelistingFindsWhatBlamesTheSlotsAndCanBeHealed(t *testing.T) {
	b := newBrick(t)
	backlog := IndexWriter{Brick: b.path}
	file := func(name, slot string, count uint64) uuid.UUID {
		gfid := uuid.New()
		path := b.identified(b.create(handleOf(b.path, gfid)), gfid)
		if name != "" {
			require.NoError(t, os.Link(path, filepath.Join(b.path, name)))
		}
		b.mark(path, replicaPrefix+slot, count)
		return gfid
	}
	listed := file("listed", "new", 1)
	require.NoError(t, backlog.Add(listed))
	directory := func(gfid, parent uuid.UUID, name string) uuid.UUID {
		require.NoError(t, os.MkdirAll(filepath.Dir(handleOf(b.path, gfid)), 0o700))
		require.NoError(t, os.Symlink("../../"+handle(parent)+"/"+name, handleOf(b.path, gfid)))
		return gfid
	}
	ring, deep := uuid.New(), uuid.UUID{15: 1}
	directory(ring, ring, "ring")
	for range 17 {
		deep = directory(uuid.New(), deep, strings.Repeat("d", 255))
	}
	want := map[uuid.UUID]bool{
		listed: true, file("dropped", "new", 1): true,
		file("healed", "new", 0): false, file("unrelated", "other", 1): false, file("", "new", 1): false, ring: false, deep: false,
	}

	_, err := Relist(b.path, []string{"new"}, func() bool { return false })
	require.ErrorIs(t, err, ErrUnwanted)
	found, err := Relist(b.path, []string{"new"}, func() bool { return true })
	require.NoError(t, err)
	require.Equal(t, 1, found)
	for gfid, isListed := range want {
		_, err := os.Lstat(backlog.EntryPath(gfid))
		require.Equal(t, isListed, err == nil, gfid)
	}
}
