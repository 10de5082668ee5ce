package explicit

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/brickroot"
	"github.com/bricklayer-storage/bricklayer/internal/test/testns"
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
		others := state.Allowances{
			Reuse: !c.lifted.Reuse, RootFilesystem: !c.lifted.RootFilesystem, MountPoint: !c.lifted.MountPoint, Create: !c.lifted.Create,
		}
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
	require.NoError(t, brickroot.Verify(dir, first.VolumeID))

	require.ErrorIs(t, Take(second, Surroundings{}), ErrRefused, "only a create takes a former brick with files")
	require.NoError(t, Take(second, Surroundings{Compared: true, Position: 3}))
	require.NoError(t, brickroot.Verify(dir, second.VolumeID))
	for range 2 {
		require.NoError(t, Undo(second))
		require.NoError(t, brickroot.Verify(dir, first.VolumeID))
	}
	require.FileExists(t, dir+"/file")
	require.Equal(t, 2, ReadOldBrick(t.Context(), dir, nil).Position)
}

func TestASuccessorMustBeBlankWhateverTheFlagsAndOnTheOldBricksMount(t *testing.T) {
	b := state.Brick{Successor: true, Allow: state.Allowances{Reuse: true, RootFilesystem: true, MountPoint: true, Create: true}}
	for _, found := range []directory{{hasEntries: true}, {wasBrick: true}, {hasHandles: true}} {
		assert.ErrorIs(t, check(b, found, Surroundings{Compared: true}), ErrRefused, "%+v", found)
	}
	b.Disk.Mount, b.Allow.RootFilesystem = "/srv/disk", false
	for mount, fits := range map[string]bool{"/srv": false, "/srv/disk2": false, "/srv/disk": true, "/srv/disk/new": true} {
		assert.Equal(t, fits, check(b, directory{mount: mount}, Surroundings{}) == nil, mount)
	}
}

func TestASuccessorInheritsNoBlameAndDoesNotPassForTheOldBrick(t *testing.T) {
	testns.Require(t)
	const blame = "trusted.afr.v-client-1"
	old := state.Brick{
		BrickRef: state.BrickRef{ID: uuid.New()}, VolumeID: uuid.New(), Path: t.TempDir(), Allow: state.Allowances{RootFilesystem: true},
	}
	heir := old
	heir.ID, heir.Successor = uuid.New(), true
	require.NoError(t, unix.Setxattr(old.Path, blame, []byte{1}, 0))
	require.NoError(t, Take(heir, Surroundings{}))
	_, err := unix.Getxattr(old.Path, blame, nil)
	require.ErrorIs(t, err, unix.ENODATA)
	require.NoError(t, Verify(heir))
	require.ErrorIs(t, Verify(old), brickroot.ErrForeign)
}

func TestAFileIsHeldOnceHoweverManyLinksItHas(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/file", make([]byte, 1<<20), 0o600))
	require.NoError(t, os.Link(dir+"/file", dir+"/handle"))
	require.NoError(t, os.Truncate(dir+"/file", 8<<20))
	for dense, want := range map[bool]uint64{false: 1 << 20, true: 8 << 20} {
		held, err := Held(t.Context(), dir, dense)
		require.NoError(t, err)
		require.InDelta(t, want, held, 256<<10)
	}
}
