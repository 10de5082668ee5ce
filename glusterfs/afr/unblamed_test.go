package afr

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/bricktest"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/internal/test/testns"
)

func newExt4Brick(t *testing.T) bricktest.Brick {
	testns.Require(t, "mkfs.ext4", "mount")
	image, b := filepath.Join(t.TempDir(), "image"), bricktest.Brick{T: t, Path: t.TempDir()}
	output, err := exec.Command("sh", "-c", `mkfs.ext4 -q -b 4096 "$1" 16M && mount -o loop "$1" "$2"`, "sh", image, b.Path).CombinedOutput()
	require.NoError(t, err, "%s", output)
	t.Cleanup(func() { require.NoError(t, unix.Unmount(b.Path, 0)) })
	return b
}

// unfinished makes a file as a write leaves it whose blame has failed.
func unfinished(b bricktest.Brick, attributes ...string) (uuid.UUID, string) {
	gfid := uuid.New()
	path := b.Identified(b.Create(ondisk.HandlePath(b.Path, gfid)), gfid)
	require.NoError(b.T, ondisk.WriteChangelog(path, ondisk.AFRDirty, ondisk.Changelog{2, 0, 0}, 0))
	for _, name := range attributes {
		require.NoError(b.T, unix.Setxattr(path, name, make([]byte, 50), 0))
	}
	b.List("dirty", gfid.String())
	b.List("xattrop", gfid.String())
	return gfid, path
}

func fill(b bricktest.Brick, path string) {
	for i := 0; ; i++ {
		err := unix.Setxattr(path, fmt.Sprint("user.", i), []byte("x"), 0)
		if errors.Is(err, unix.ENOSPC) {
			return
		}
		require.NoError(b.T, err)
	}
}

func blameCounts(b bricktest.Brick, path string) map[string]ondisk.Changelog {
	c, err := ondisk.ReadChangelogs(path, []string{"b", "c"})
	require.NoError(b.T, err)
	return c.Blames
}

func TestABlameTakesTheRoomOfAsFewOfGlusterFSsAttributesAsItMust(t *testing.T) {
	b := newExt4Brick(t)
	gfid, path := unfinished(b, ondisk.TimesAttribute, ondisk.LinkPrefix+"1", ondisk.LinkPrefix+"2")
	fill(b, path)
	before, err := ondisk.ListAttributes(path)
	require.NoError(t, err)

	files, err := Unblamed(t.Context(), b.Path)
	require.NoError(t, err)
	require.Equal(t, []uuid.UUID{gfid}, files)
	blamed, err := MissedChange{File: gfid, Others: []string{"b", "c"}, Missed: []string{"c"}}.Record(b.Path)
	require.NoError(t, err)
	require.Equal(t, []string{"c"}, blamed)
	require.Equal(t, map[string]ondisk.Changelog{"c": {1, 0, 0}}, blameCounts(b, path))
	after, err := ondisk.ListAttributes(path)
	require.NoError(t, err)
	require.Len(t, after, len(before))
	require.Contains(t, after, ondisk.TimesAttribute)
}

func TestAUsersAttributesNeverGiveWayToABlame(t *testing.T) {
	b := newExt4Brick(t)
	gfid, path := unfinished(b)
	fill(b, path)
	before, err := ondisk.ListAttributes(path)
	require.NoError(t, err)

	_, err = MissedChange{File: gfid, Others: []string{"b", "c"}, Missed: []string{"c"}, Confirmed: true}.Record(b.Path)
	require.ErrorIs(t, err, ErrNoRoomForBlame)
	after, err := ondisk.ListAttributes(path)
	require.NoError(t, err)
	require.Equal(t, before, after)
}

func TestWithRoomOnlyAConfirmedChangeThatBlamesNobodyIsRecorded(t *testing.T) {
	b := newExt4Brick(t)
	gfid, path := unfinished(b)
	require.NoError(t, ondisk.WriteChangelog(path, ondisk.AFRPrefix+"c", ondisk.Changelog{0, 3, 0}, 0))
	change := MissedChange{File: gfid, Others: []string{"b", "c"}, Missed: []string{"c"}}
	requireBlamed := func(want ...string) {
		t.Helper()
		blamed, err := change.Record(b.Path)
		require.NoError(t, err)
		require.Equal(t, want, blamed)
	}

	requireBlamed()
	change.Confirmed = true
	requireBlamed("c")
	require.Equal(t, map[string]ondisk.Changelog{"c": {1, 3, 0}}, blameCounts(b, path))
	change.Missed = []string{"b"}
	requireBlamed()
}

func TestADirectoryThatGetsItsBlameIsNoLongerDirty(t *testing.T) {
	b := newExt4Brick(t)
	root := ondisk.RootGFID()
	b.Identified(b.Path, root)
	b.List("xattrop", root.String())
	change := MissedChange{File: root, Others: []string{"b", "c"}, Missed: []string{"c"}, Confirmed: true}
	// The second is what a change leaves that was under way during the first.
	for _, count := range []int32{2, -1} {
		require.NoError(t, ondisk.WriteChangelog(b.Path, ondisk.AFRDirty, ondisk.Changelog{ondisk.EntryChanges: uint32(count)}, 0))
		_, err := change.Record(b.Path)
		require.NoError(t, err)
		c, err := ondisk.ReadChangelogs(b.Path, change.Others)
		require.NoError(t, err)
		require.Equal(t, ondisk.Changelogs{Blames: map[string]ondisk.Changelog{"c": {1, 0, 1}}}, c)
	}
}
