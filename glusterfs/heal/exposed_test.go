package heal

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// missedWrite leaves what a write or an fsync that missed a slot leaves.
func (all trees) missedWrite(slot string, paths ...string) {
	for _, b := range all {
		for _, path := range paths {
			require.NoError(b.t, unix.Setxattr(filepath.Join(b.path, path), replicaPrefix+slot, []byte{3: 1, 11: 0}, 0))
			b.list("xattrop", idOfPath(path).String())
		}
	}
}

// missedCreate leaves what a create that missed a slot leaves.
func (all trees) missedCreate(slot, path string) {
	for _, b := range all {
		dir := filepath.Dir(path)
		require.NoError(b.t, unix.Setxattr(filepath.Join(b.path, dir), replicaPrefix+slot, []byte{11: 1}, 0))
		b.list("xattrop", idOfPath(dir).String())
		index := filepath.Join(b.path, ".glusterfs", "indices", "entry-changes", idOfPath(dir).String())
		require.NoError(b.t, errors.Join(os.MkdirAll(index, 0o700), os.WriteFile(filepath.Join(index, filepath.Base(path)), nil, 0o600)))
	}
}

func TestAReplicaThatBlamesNobodyIsBlamedForTheNamesOfSyncedFilesThatItLost(t *testing.T) {
	all := newTrees(t, 3)
	all.mkdir("lost", "above", "written", "missed", "beside", "removed")
	all[1:].mkdir("above/lost")
	all[1:].touch("lost/file", "above/lost/file", "missed/file", "beside/missed", "beside/lost")
	all.touch("written/file")
	all[1:].missedWrite("slot-0", "lost/file", "above/lost/file", "written/file", "missed/file", "beside/missed", "beside/lost")
	all[1:].missedCreate("slot-0", "missed/file")
	all[1:].missedCreate("slot-0", "beside/missed")
	all[1:2].touch("removed/file")
	all[1:2].missedWrite("slot-0", "removed/file")

	guarded, err := all.returning(2).GuardBacklogs(t.Context())
	require.NoError(t, err)
	require.Empty(t, guarded, "the silent brick may have seen a removal")

	guarded, err = all.returning().GuardBacklogs(t.Context())
	require.NoError(t, err)
	require.ElementsMatch(t, []uuid.UUID{idOfPath("lost"), idOfPath("above"), idOfPath("above/lost"), idOfPath("beside")}, guarded)
	for _, b := range all[1:] {
		require.Equal(t, []string{"slot-0"}, b.blames("lost"))
		require.Equal(t, []string{"slot-0"}, b.blames("above"))
	}
}

func TestTheLastReplicaToStartHasARunningOneBlamedForANameThatItLost(t *testing.T) {
	all := newTrees(t, 3)
	all.mkdir("dir")
	all[:2].touch("dir/file")
	all[:2].missedWrite("slot-2", "dir/file")

	guarded, err := all.returning().GuardBacklogs(t.Context())
	require.NoError(t, err)
	require.Equal(t, []uuid.UUID{idOfPath("dir")}, guarded)
	for _, b := range all[:2] {
		require.Equal(t, []string{"slot-2"}, b.blames("dir"))
	}
	require.Empty(t, all[2].blames("dir"))
}

func TestAListOfExposedNamesSaysThatItWasCutShort(t *testing.T) {
	all := newTrees(t, 1)
	all.touch("one", "two", "three")
	all.missedWrite("slot-1", "one", "two", "three")
	for limit, cut := range map[int]bool{2: true, 3: false} {
		names, more, err := exposedNames(t.Context(), all[0].path, limit)
		require.NoError(t, err)
		require.Len(t, names, limit)
		require.Equal(t, cut, more)
	}
}
