package heal

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/internal/testns"
)

func newExt4Brick(t *testing.T) brick {
	testns.Require(t, "mkfs.ext4", "mount")
	image, b := filepath.Join(t.TempDir(), "image"), brick{t, t.TempDir()}
	output, err := exec.Command("sh", "-c", `mkfs.ext4 -q -b 4096 "$1" 16M && mount -o loop "$1" "$2"`, "sh", image, b.path).CombinedOutput()
	require.NoError(t, err, "%s", output)
	t.Cleanup(func() { require.NoError(t, unix.Unmount(b.path, 0)) })
	return b
}

// unfinished makes a file as a write leaves it whose blame has failed.
func unfinished(b brick, attributes ...string) (uuid.UUID, string) {
	gfid := uuid.New()
	path := b.identified(b.create(handleOf(b.path, gfid)), gfid)
	require.NoError(b.t, WriteChangelog(path, replicaDirty, Changelog{2, 0, 0}, 0))
	for _, name := range attributes {
		require.NoError(b.t, unix.Setxattr(path, name, make([]byte, 50), 0))
	}
	b.list("dirty", gfid.String())
	b.list("xattrop", gfid.String())
	return gfid, path
}

func fill(b brick, path string) {
	for i := 0; ; i++ {
		err := unix.Setxattr(path, fmt.Sprint("user.", i), []byte("x"), 0)
		if errors.Is(err, unix.ENOSPC) {
			return
		}
		require.NoError(b.t, err)
	}
}

func blameCounts(b brick, path string) map[string]Changelog {
	c, err := ReadChangelogs(path, []string{"b", "c"})
	require.NoError(b.t, err)
	return c.Blames
}

func TestABlameTakesTheRoomOfAsFewOfGlusterFSsAttributesAsItMust(t *testing.T) {
	b := newExt4Brick(t)
	gfid, path := unfinished(b, timesAttribute, linkPrefix+"1", linkPrefix+"2")
	fill(b, path)
	before, err := ListAttributes(path)
	require.NoError(t, err)

	files, err := Unblamed(t.Context(), b.path)
	require.NoError(t, err)
	require.Equal(t, []uuid.UUID{gfid}, files)
	blamed, err := MissedChange{File: gfid, Others: []string{"b", "c"}, Missed: []string{"c"}}.Record(b.path)
	require.NoError(t, err)
	require.Equal(t, []string{"c"}, blamed)
	require.Equal(t, map[string]Changelog{"c": {1, 0, 0}}, blameCounts(b, path))
	after, err := ListAttributes(path)
	require.NoError(t, err)
	require.Len(t, after, len(before))
	require.Contains(t, after, timesAttribute)
}

func TestAUsersAttributesNeverGiveWayToABlame(t *testing.T) {
	b := newExt4Brick(t)
	gfid, path := unfinished(b)
	fill(b, path)
	before, err := ListAttributes(path)
	require.NoError(t, err)

	_, err = MissedChange{File: gfid, Others: []string{"b", "c"}, Missed: []string{"c"}, Confirmed: true}.Record(b.path)
	require.ErrorIs(t, err, ErrNoRoomForBlame)
	after, err := ListAttributes(path)
	require.NoError(t, err)
	require.Equal(t, before, after)
}

func TestWithRoomOnlyAConfirmedChangeThatBlamesNobodyIsRecorded(t *testing.T) {
	b := newExt4Brick(t)
	gfid, path := unfinished(b)
	require.NoError(t, WriteChangelog(path, replicaPrefix+"c", Changelog{0, 3, 0}, 0))
	change := MissedChange{File: gfid, Others: []string{"b", "c"}, Missed: []string{"c"}}
	requireBlamed := func(want ...string) {
		t.Helper()
		blamed, err := change.Record(b.path)
		require.NoError(t, err)
		require.Equal(t, want, blamed)
	}

	requireBlamed()
	change.Confirmed = true
	requireBlamed("c")
	require.Equal(t, map[string]Changelog{"c": {1, 3, 0}}, blameCounts(b, path))
	change.Missed = []string{"b"}
	requireBlamed()
}

func TestADirectoryThatGetsItsBlameIsNoLongerDirty(t *testing.T) {
	b := newExt4Brick(t)
	root := uuid.UUID{15: 1}
	b.identified(b.path, root)
	b.list("xattrop", root.String())
	change := MissedChange{File: root, Others: []string{"b", "c"}, Missed: []string{"c"}, Confirmed: true}
	// The second is what a change leaves that was under way during the first.
	for _, count := range []int32{2, -1} {
		require.NoError(t, WriteChangelog(b.path, replicaDirty, Changelog{EntryChanges: uint32(count)}, 0))
		_, err := change.Record(b.path)
		require.NoError(t, err)
		c, err := ReadChangelogs(b.path, change.Others)
		require.NoError(t, err)
		require.Equal(t, Changelogs{Blames: map[string]Changelog{"c": {1, 0, 1}}}, c)
	}
}
