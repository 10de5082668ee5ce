package afr

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/glusterfs/anoninode"
	"github.com/bricklayer-storage/bricklayer/glusterfs/bricktest"
	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// duplicated gives the first of three replicas "dir" twice, each copy with a file of its own.
func duplicated(t *testing.T) (bricktest.Trees, Duplicates) {
	all := bricktest.NewTrees(t, 3)
	all.Mkdir("dir", "dir/below")
	all.Touch("dir/below/early")
	r := startingReplica(all)
	r.Subvol.Slots = r.Subvol.Slots[1:]
	duplicates := Duplicates{
		Comparison: compare.Comparison{Subvol: r.Subvol, Ask: r.Ask},
		Anonymous:  anoninode.DirOf(r.Brick, uuid.New()), Slot: r.Slot.Name, Blame: r.Blame,
	}
	require.NoError(t, os.MkdirAll(filepath.Join(r.Brick, ".glusterfs", "landfill"), 0o700))
	require.NoError(t, duplicates.Anonymous.Park(wire.StaleName{Name: all[0].NameOf("dir"), ID: bricktest.ID("dir")}))
	mkdirOverHandle(all[0], "dir")
	all.Touch("dir/late")
	return all, duplicates
}

func mkdirOverHandle(b bricktest.Brick, dir string) {
	require.NoError(b.T, os.Remove(ondisk.HandlePath(b.Path, bricktest.ID(dir))))
	bricktest.Trees{b}.Mkdir(dir)
}

func notedDuplicates(t *testing.T, b bricktest.Brick) []os.DirEntry {
	t.Helper()
	entries, err := os.ReadDir(ondisk.DuplicatesPath(b.Path))
	require.NoError(t, err)
	return entries
}

func requireOnlyItsFilesAreLeft(t *testing.T, duplicates Duplicates) {
	t.Helper()
	require.NoDirExists(t, filepath.Join(duplicates.Anonymous.Brick(), "dir"))
	parked, err := filepath.Glob(string(duplicates.Anonymous) + "/*")
	require.NoError(t, err)
	require.ElementsMatch(t, []string{
		filepath.Join(string(duplicates.Anonymous), bricktest.ID("dir/below/early").String()),
		filepath.Join(string(duplicates.Anonymous), bricktest.ID("dir/late").String()),
	}, parked)
}

func TestTheFilesOfDuplicatesAreParkedAndTheBlameIsRepeatedUntilTheNameIsBack(t *testing.T) {
	all, duplicates := duplicated(t)
	found, err := duplicates.Drop(t.Context())
	require.NoError(t, err)
	require.Equal(t, 1, found)
	requireOnlyItsFilesAreLeft(t, duplicates)
	require.Equal(t, []string{duplicates.Slot}, all[1].Blames("."))

	blames := 0
	duplicates.Blame = func(context.Context, wire.Blame) error { blames++; return nil }
	_, err = duplicates.Drop(t.Context())
	require.NoError(t, err)
	require.Equal(t, 2, blames)
	require.NotEmpty(t, notedDuplicates(t, all[0]))

	mkdirOverHandle(all[0], "dir")
	_, err = duplicates.Drop(t.Context())
	require.NoError(t, err)
	require.Equal(t, 2, blames)
	require.Empty(t, notedDuplicates(t, all[0]))
	require.DirExists(t, filepath.Join(all[0].Path, "dir"))
}

func TestADropThatWasCutShortBetweenTheCopiesIsFinished(t *testing.T) {
	_, duplicates := duplicated(t)
	id := bricktest.ID("dir")
	require.NoError(t, os.MkdirAll(duplicates.noteOf(id), 0o700))
	require.NoError(t, os.Rename(filepath.Join(string(duplicates.Anonymous), id.String()), filepath.Join(duplicates.noteOf(id), parkedCopy)))

	_, err := duplicates.Drop(t.Context())
	require.NoError(t, err)
	requireOnlyItsFilesAreLeft(t, duplicates)
}

func TestDuplicatesStayWhileOnlyAnArbiterIsWholeBesideThem(t *testing.T) {
	all, duplicates := duplicated(t)
	duplicates.Subvol.Slots = duplicates.Subvol.Slots[1:]
	duplicates.Subvol.Slots[0].Arbiter = true

	found, err := duplicates.Drop(t.Context())
	require.NoError(t, err)
	require.Zero(t, found)
	require.FileExists(t, filepath.Join(all[0].Path, "dir/late"))
}
