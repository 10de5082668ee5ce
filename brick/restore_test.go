package brick

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestReplacedBricksAreRecordedWithoutTheDiskAndOnlyIfEveryBrickIsCovered(t *testing.T) {
	witness := state.Brick{BrickRef: state.BrickRef{ID: uuid.New()}, VolumeName: "v", Path: filepath.Join(t.TempDir(), "brick")}
	replaced := state.BrickRef{ID: uuid.New()}
	v := state.Volume{Name: "v", Subvols: []state.Subvol{{Slots: []state.Slot{
		{Name: "a", BrickRef: witness.BrickRef}, {Name: "b", BrickRef: replaced},
	}}}}
	snap := store.NewSnapshot(state.Pool{Generation: 2}, v, witness)
	require.NoError(t, os.MkdirAll(filepath.Join(witness.Path, ".glusterfs", "replaced", replaced.ID.String()), 0o700))
	said, err := readReplaced(snap, witness)
	require.NoError(t, err)
	require.NoError(t, os.RemoveAll(witness.Path))

	c := store.NewChange(snap)
	said.record(c, witness.BrickRef)
	now, _ := c.Volume("v")
	require.False(t, now.Slots()[0].Stale)
	require.True(t, now.Slots()[1].Stale)
	require.EqualValues(t, 2, c.BricksIn(now)[0].Testified)

	c = store.NewChange(store.NewSnapshot(snap.Pool(), v.WithSlot("b", func(s *state.Slot) { s.ID = uuid.New() }), witness))
	said.record(c, witness.BrickRef)
	require.True(t, c.Empty())
}
