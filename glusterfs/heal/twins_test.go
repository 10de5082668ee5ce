package heal

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// duplicated gives the first of three replicas "dir" twice, each copy with a file of its own.
func duplicated(t *testing.T) (trees, Twins) {
	all := newTrees(t, 3)
	all.mkdir("dir", "dir/below")
	all.touch("dir/below/early")
	r := startingReplica(all)
	r.Subvol.Slots = r.Subvol.Slots[1:]
	twins := Twins{Comparison: Comparison{Subvol: r.Subvol, Ask: r.Ask}, Parking: ParkingOf(r.Brick, uuid.New()), Slot: r.Slot.Name, Blame: r.Blame}
	require.NoError(t, os.MkdirAll(filepath.Join(r.Brick, ".glusterfs", "landfill"), 0o700))
	require.NoError(t, twins.Parking.Park(wire.StaleName{Name: all[0].nameOf("dir"), ID: idOfPath("dir")}))
	mkdirOverHandle(all[0], "dir")
	all.touch("dir/late")
	return all, twins
}

func mkdirOverHandle(b brick, dir string) {
	require.NoError(b.t, os.Remove(handleOf(b.path, idOfPath(dir))))
	trees{b}.mkdir(dir)
}

func requireOnlyItsFilesAreLeft(t *testing.T, twins Twins) {
	t.Helper()
	require.NoDirExists(t, filepath.Join(twins.Parking.Brick(), "dir"))
	parked, err := filepath.Glob(string(twins.Parking) + "/*")
	require.NoError(t, err)
	require.ElementsMatch(t, []string{
		filepath.Join(string(twins.Parking), idOfPath("dir/below/early").String()),
		filepath.Join(string(twins.Parking), idOfPath("dir/late").String()),
	}, parked)
}

func TestTheFilesOfTwinsAreParkedAndTheBlameIsRepeatedUntilTheNameIsBack(t *testing.T) {
	all, twins := duplicated(t)
	found, err := twins.Drop(t.Context())
	require.NoError(t, err)
	require.Equal(t, 1, found)
	requireOnlyItsFilesAreLeft(t, twins)
	require.Equal(t, []string{twins.Slot}, all[1].blames("."))

	blames := 0
	twins.Blame = func(context.Context, wire.Blame) error { blames++; return nil }
	_, err = twins.Drop(t.Context())
	require.NoError(t, err)
	require.Equal(t, 2, blames)
	require.True(t, holdsAny(twinsOf(all[0].path)))

	mkdirOverHandle(all[0], "dir")
	_, err = twins.Drop(t.Context())
	require.NoError(t, err)
	require.Equal(t, 2, blames)
	require.False(t, holdsAny(twinsOf(all[0].path)))
	require.DirExists(t, filepath.Join(all[0].path, "dir"))
}

func TestADropThatWasCutShortBetweenTheCopiesIsFinished(t *testing.T) {
	_, twins := duplicated(t)
	id := idOfPath("dir")
	require.NoError(t, os.MkdirAll(twins.noteOf(id), 0o700))
	require.NoError(t, os.Rename(filepath.Join(string(twins.Parking), id.String()), filepath.Join(twins.noteOf(id), parkedCopy)))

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
	require.FileExists(t, filepath.Join(all[0].path, "dir/late"))
}
