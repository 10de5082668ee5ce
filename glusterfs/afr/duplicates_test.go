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
	twins := Duplicates{Comparison: compare.Comparison{Subvol: r.Subvol, Ask: r.Ask}, Anonymous: anoninode.DirOf(r.Brick, uuid.New()), Slot: r.Slot.Name, Blame: r.Blame}
	require.NoError(t, os.MkdirAll(filepath.Join(r.Brick, ".glusterfs", "landfill"), 0o700))
	require.NoError(t, twins.Anonymous.Park(wire.StaleName{Name: all[0].NameOf("dir"), ID: bricktest.ID("dir")}))
	mkdirOverHandle(all[0], "dir")
	all.Touch("dir/late")
	return all, twins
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

func requireOnlyItsFilesAreLeft(t *testing.T, twins Duplicates) {
	t.Helper()
	require.NoDirExists(t, filepath.Join(twins.Anonymous.Brick(), "dir"))
	parked, err := filepath.Glob(string(twins.Anonymous) + "/*")
	require.NoError(t, err)
	require.ElementsMatch(t, []string{
		filepath.Join(string(twins.Anonymous), bricktest.ID("dir/below/early").String()),
		filepath.Join(string(twins.Anonymous), bricktest.ID("dir/late").String()),
	}, parked)
}

func TestTheFilesOfTwinsAreParkedAndTheBlameIsRepeatedUntilTheNameIsBack(t *testing.T) {
	all, twins := duplicated(t)
	found, err := twins.Drop(t.Context())
	require.NoError(t, err)
	require.Equal(t, 1, found)
	requireOnlyItsFilesAreLeft(t, twins)
	require.Equal(t, []string{twins.Slot}, all[1].Blames("."))

	blames := 0
	twins.Blame = func(context.Context, wire.Blame) error { blames++; return nil }
	_, err = twins.Drop(t.Context())
	require.NoError(t, err)
	require.Equal(t, 2, blames)
	require.NotEmpty(t, notedDuplicates(t, all[0]))

	mkdirOverHandle(all[0], "dir")
	_, err = twins.Drop(t.Context())
	require.NoError(t, err)
	require.Equal(t, 2, blames)
	require.Empty(t, notedDuplicates(t, all[0]))
	require.DirExists(t, filepath.Join(all[0].Path, "dir"))
}

func TestADropThatWasCutShortBetweenTheCopiesIsFinished(t *testing.T) {
	_, twins := duplicated(t)
	id := bricktest.ID("dir")
	require.NoError(t, os.MkdirAll(twins.noteOf(id), 0o700))
	require.NoError(t, os.Rename(filepath.Join(string(twins.Anonymous), id.String()), filepath.Join(twins.noteOf(id), parkedCopy)))

	_, err := twins.Drop(t.Context())
	require.NoError(t, err)
	requireOnlyItsFilesAreLeft(t, twins)
}

func TestTwinsStayWhileOnlyAnArbiterIsWholeBesideThem(t *testing.T) {
	all, twins := duplicated(t)
	twins.Subvol.Slots = twins.Subvol.Slots[1:]
	twins.Subvol.Slots[0].Arbiter = true

	found, err := twins.Drop(t.Context())
	require.NoError(t, err)
	require.Zero(t, found)
	require.FileExists(t, filepath.Join(all[0].Path, "dir/late"))
}
