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
func (b brick) unfinished(attributes ...string) (uuid.UUID, string) {
	gfid := uuid.New()
	path := b.identified(b.create(handleOf(b.path, gfid)), gfid)
	require.NoError(b.t, writeChangelog(path, replicaDirty, changelog{2, 0, 0}, 0))
	for _, name := range attributes {
		require.NoError(b.t, unix.Setxattr(path, name, make([]byte, 50), 0))
	}
	b.list("dirty", gfid.String())
	b.list("xattrop", gfid.String())
	return gfid, path
}

func (b brick) fill(path string) {
	for i := 0; ; i++ {
		err := unix.Setxattr(path, fmt.Sprint("user.", i), []byte("x"), 0)
		if errors.Is(err, unix.ENOSPC) {
			return
		}
		require.NoError(b.t, err)
	}
}

func (b brick) changelogs(path string) map[string]changelog {
	c, err := readChangelogs(path, []string{"b", "c"})
	require.NoError(b.t, err)
	return c.blames
}

func TestABlameTakesTheRoomOfAsFewOfGlusterFSsAttributesAsItMust(t *testing.T) {
	b := newExt4Brick(t)
	gfid, path := b.unfinished(timesAttribute, linkPrefix+"1", linkPrefix+"2")
	b.fill(path)
	before, err := listAttributes(path)
	require.NoError(t, err)

	files, err := Unblamed(t.Context(), b.path)
	require.NoError(t, err)
	require.Equal(t, []uuid.UUID{gfid}, files)
	blamed, err := MissedChange{File: gfid, Others: []string{"b", "c"}, Missed: []string{"c"}}.Record(b.path)
	require.NoError(t, err)
	require.Equal(t, []string{"c"}, blamed)
	require.Equal(t, map[string]changelog{"c": {1, 0, 0}}, b.changelogs(path))
	after, err := listAttributes(path)
	require.NoError(t, err)
	require.Len(t, after, len(before))
	require.Contains(t, after, timesAttribute)
}

func TestAUsersAttributesNeverGiveWayToABlame(t *testing.T) {
	b := newExt4Brick(t)
	gfid, path := b.unfinished()
	b.fill(path)
	before, err := listAttributes(path)
	require.NoError(t, err)

	_, err = MissedChange{File: gfid, Others: []string{"b", "c"}, Missed: []string{"c"}, Confirmed: true}.Record(b.path)
	require.ErrorIs(t, err, ErrNoRoomForBlame)
	after, err := listAttributes(path)
	require.NoError(t, err)
	require.Equal(t, before, after)
}

func TestWithRoomOnlyAConfirmedChangeThatBlamesNobodyIsRecorded(t *testing.T) {
	b := newExt4Brick(t)
	gfid, path := b.unfinished()
	require.NoError(t, writeChangelog(path, replicaPrefix+"c", changelog{0, 3, 0}, 0))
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
	require.Equal(t, map[string]changelog{"c": {1, 3, 0}}, b.changelogs(path))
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
		require.NoError(t, writeChangelog(b.path, replicaDirty, changelog{entryChanges: uint32(count)}, 0))
		_, err := change.Record(b.path)
		require.NoError(t, err)
		c, err := readChangelogs(b.path, change.Others)
		require.NoError(t, err)
		require.Equal(t, changelogs{blames: map[string]changelog{"c": {1, 0, 1}}}, c)
	}
}
