package compare_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/bricktest"
	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func TestAListOfUnprotectedNamesSaysThatItWasCutShort(t *testing.T) {
	all := bricktest.NewTrees(t, 1)
	all.Touch("one", "two", "three")
	all.MissedWrite("slot-1", "one", "two", "three")
	all.MissedWrite("slot-2", "one", "two", "three")
	for limit, cut := range map[int]bool{2: true, 3: false} {
		names, more, err := compare.UnprotectedEntries(t.Context(), all[0].Path, limit, time.Hour)
		require.NoError(t, err)
		require.Len(t, names, limit)
		require.Equal(t, cut, more)
	}
	names, more, err := compare.UnprotectedEntries(t.Context(), all[0].Path, 3, -time.Second)
	require.NoError(t, err)
	require.Len(t, names, 1)
	require.True(t, more)
}

func TestUnprotectedNamesBeginAtTheRootAndLeaveOutWhatAHealHasParked(t *testing.T) {
	all := bricktest.NewTrees(t, 1)
	const parking = ondisk.AnonymousPrefix + "-id"
	all.Mkdir("top", "top/dir", parking, parking+"/dir")
	all.Touch("top/dir/file", parking+"/file", parking+"/dir/file")
	all.MissedWrite("slot-1", "top/dir/file", parking+"/file", parking+"/dir/file")
	// The name is listed for another slot, and this one missed only a change of mode.
	all.MissedCreate("slot-2", "top/dir/file")
	require.NoError(t, unix.Setxattr(filepath.Join(all[0].Path, "top/dir"), ondisk.AFRPrefix+"slot-1", []byte{7: 1, 11: 0}, 0))

	names, _, err := compare.UnprotectedEntries(t.Context(), all[0].Path, compare.PartSize, time.Hour)
	require.NoError(t, err)
	bases := compare.Column(names, func(n wire.Name) string { return string(n.Base) })
	require.Equal(t, []string{"top", "dir", "file"}, bases)
}

func TestEntriesThatBlameNobodyUseUpTheTimeForAList(t *testing.T) {
	all := bricktest.NewTrees(t, 1)
	all[0].List("xattrop", bricktest.ID("removed").String())
	_, more, err := compare.UnprotectedEntries(t.Context(), all[0].Path, compare.PartSize, -time.Second)
	require.NoError(t, err)
	require.True(t, more)
}
