package explicit

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/internal/testns"
	"github.com/bricklayer-storage/bricklayer/state"
)

func TestMain(m *testing.M) { testns.Main(m) }

func TestEachFlagLiftsItsOwnCheckAndNoOther(t *testing.T) {
	gone, live := uuid.New(), uuid.New()
	all := state.Allowances{Reuse: true, RootFilesystem: true, MountPoint: true, Create: true}
	for name, c := range map[string]struct {
		found directory
		late  bool
		// lifted is zero if no flag lifts the check.
		lifted state.Allowances
	}{
		"missing":              {found: directory{missing: true}, lifted: state.Allowances{Create: true}},
		"on the root":          {found: directory{onRoot: true}, lifted: state.Allowances{RootFilesystem: true}},
		"a mount point":        {found: directory{mountPoint: true}, lifted: state.Allowances{MountPoint: true}},
		"a former brick":       {found: directory{volume: gone}, lifted: state.Allowances{Reuse: true}},
		"in a former brick":    {found: directory{enclosing: "/b", enclosingVolume: gone}, lifted: state.Allowances{Reuse: true}},
		"with files":           {found: directory{hasEntries: true}, lifted: state.Allowances{Reuse: true}},
		"with files, and late": {found: directory{hasEntries: true}, late: true},
		"still served":         {found: directory{servedBy: 7}},
		"of a live volume":     {found: directory{volume: live}},
		"in a live volume":     {found: directory{enclosing: "/b", enclosingVolume: live}},
	} {
		around := Surroundings{Volumes: map[uuid.UUID]string{live: "other"}, Redundant: true, Late: c.late}
		others := state.Allowances{Reuse: !c.lifted.Reuse, RootFilesystem: !c.lifted.RootFilesystem, MountPoint: !c.lifted.MountPoint, Create: !c.lifted.Create}
		assert.ErrorIs(t, check(state.Brick{Allow: others}, c.found, around), ErrRefused, name)
		if others != all {
			assert.NoError(t, check(state.Brick{Allow: c.lifted}, c.found, around), name)
		}
	}
}

func TestAnUndoneTakeRestoresTheIDAndKeepsTheFiles(t *testing.T) {
	testns.Require(t)
	dir := filepath.Join(t.TempDir(), "new", "brick")
	brick := func() state.Brick {
		return state.Brick{
			BrickRef: state.BrickRef{ID: uuid.New()}, VolumeID: uuid.New(), Path: dir,
			Allow: state.Allowances{Reuse: true, RootFilesystem: true, Create: true},
		}
	}
	first, second := brick(), brick()
	require.NoError(t, Take(first, Surroundings{Position: 2}))
	require.NoError(t, os.WriteFile(dir+"/file", nil, 0o600))
	// A repeat finds its own volume's id there.
	require.NoError(t, Take(first, Surroundings{Volumes: map[uuid.UUID]string{first.VolumeID: "v"}}))
	require.NoError(t, Undo(second))
	require.NoError(t, process.VerifyRoot(dir, first.VolumeID))

	require.ErrorIs(t, Take(second, Surroundings{}), ErrRefused, "only a create takes a former brick with files")
	require.NoError(t, Take(second, Surroundings{Vetted: true, Position: 3}))
	require.NoError(t, process.VerifyRoot(dir, second.VolumeID))
	for range 2 {
		require.NoError(t, Undo(second))
		require.NoError(t, process.VerifyRoot(dir, first.VolumeID))
	}
	require.FileExists(t, dir+"/file")
	require.Equal(t, 2, Remains(t.Context(), dir, nil).Position)
}
