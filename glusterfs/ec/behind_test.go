package ec

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/bricktest"
	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func setRecord(all bricktest.Trees, path string, version, size uint64) {
	for _, b := range all {
		b.Mark(ondisk.HandlePath(b.Path, bricktest.ID(path)), ondisk.ECVersion, version)
		b.Mark(ondisk.HandlePath(b.Path, bricktest.ID(path)), ondisk.ECSize, size)
	}
}

func TestOnlyFilesWhoseRecordsStayDifferentAreMarked(t *testing.T) {
	all := bricktest.NewTrees(t, 3)
	all.Touch("same", "older", "older-here", "emptied", "unfinished", "sizeless", "written", "older-mode")
	for i := range compare.NameBatch {
		all.Touch(fmt.Sprint(i))
	}
	all[:2].Touch("absent")
	setRecord(all[:2], "absent", 1, 10)
	for _, path := range []string{"same", "older", "older-here", "unfinished", "sizeless"} {
		setRecord(all, path, 2, 10)
	}
	setRecord(all[2:], "older", 1, 10)
	setRecord(all[:1], "older-here", 1, 10)
	setRecord(all[:2], "emptied", 1, 10)
	setRecord(all[1:2], "unfinished", SinkBit, 0)
	setRecord(all[1:2], "sizeless", 2, 0)
	require.NoError(t,
		unix.Setxattr(ondisk.HandlePath(all[1].Path, bricktest.ID("older-mode")), ondisk.ECVersion, append(make([]byte, 15), 1), 0))

	// A client records a write between each two questions.
	var writes uint64
	c := all.Comparison(func(int, wire.NameQuery) error {
		writes++
		setRecord(all, "written", writes, 10)
		return nil
	})
	for _, unmarked := range []int{6, 0} {
		found, err := MarkBehind(t.Context(), c, bricktest.Always)
		require.NoError(t, err)
		require.Equal(t, unmarked, found)
		require.ElementsMatch(t, []string{"/older", "/older-here", "/emptied", "/unfinished", "/sizeless", "/older-mode"}, all.Marked())
	}

	silent := errors.New("no answer")
	_, err := MarkBehind(t.Context(), all.Comparison(func(int, wire.NameQuery) error { return silent }), bricktest.Always)
	require.ErrorIs(t, err, silent)
	_, err = MarkBehind(t.Context(), all.Comparison(nil), func() bool { return false })
	require.ErrorIs(t, err, ondisk.ErrUnwanted)
}

func TestDirectoriesWhoseVersionsDifferAreMarked(t *testing.T) {
	all := bricktest.NewTrees(t, 3)
	all.Mkdir("same", "older", "older-mode")
	all[:2].Mkdir("absent")
	for _, dir := range []string{"same", "older", "."} {
		all[0].Mark(filepath.Join(all[0].Path, dir), ondisk.ECVersion, 2)
		all[1].Mark(filepath.Join(all[1].Path, dir), ondisk.ECVersion, 2)
	}
	all[2].Mark(filepath.Join(all[2].Path, "same"), ondisk.ECVersion, 2)
	require.NoError(t, unix.Setxattr(filepath.Join(all[1].Path, "older-mode"), ondisk.ECVersion, append(make([]byte, 15), 1), 0))

	found, err := MarkBehind(t.Context(), all.Comparison(nil), bricktest.Always)
	require.NoError(t, err)
	require.Equal(t, 3, found)
	require.ElementsMatch(t, []string{"/", "/older", "/older-mode"}, all.Marked())
}

func TestAFragmentThatCannotBeReadHidesNoOtherThatIsBehind(t *testing.T) {
	all := bricktest.NewTrees(t, 3)
	all.Touch("unreadable", "older")
	setRecord(all[:2], "older", 1, 10)
	require.NoError(t, unix.Setxattr(ondisk.HandlePath(all[1].Path, bricktest.ID("unreadable")), ondisk.ECSize, make([]byte, 17), 0))

	_, err := MarkBehind(t.Context(), all.Comparison(nil), bricktest.Always)
	require.NoError(t, err)
	require.Equal(t, []string{"/older"}, all.Marked())
}

func TestFilesThatAreBehindAreMarkedBeforeALongWalkEnds(t *testing.T) {
	all := bricktest.NewTrees(t, 3)
	all[0].Mark(all[0].Path, ondisk.ECVersion, 1)
	for i := range compare.NameBatch {
		all.Touch(fmt.Sprint(i))
		setRecord(all[:2], fmt.Sprint(i), 1, 10)
	}
	// The pause is none, so any walk is long. The bricks fall silent before its last file.
	silent := errors.New("no answer")
	found, err := MarkBehind(t.Context(), all.Comparison(func(_ int, q wire.NameQuery) error {
		if len(q.Records) == 1 {
			return silent
		}
		return nil
	}), bricktest.Always)
	require.ErrorIs(t, err, silent)
	require.Equal(t, compare.NameBatch, found)
}
