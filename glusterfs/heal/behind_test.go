package heal

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func setRecord(all trees, path string, version, size uint64) {
	for _, b := range all {
		b.mark(handleOf(b.path, idOfPath(path)), disperseVersion, version)
		b.mark(handleOf(b.path, idOfPath(path)), disperseSize, size)
	}
}

func TestOnlyFilesWhoseRecordsStayDifferentAreMarked(t *testing.T) {
	all := newTrees(t, 3)
	all.touch("same", "older", "older-here", "emptied", "unfinished", "sizeless", "written", "older-mode")
	for i := range NameBatch {
		all.touch(fmt.Sprint(i))
	}
	all[:2].touch("absent")
	setRecord(all[:2], "absent", 1, 10)
	for _, path := range []string{"same", "older", "older-here", "unfinished", "sizeless"} {
		setRecord(all, path, 2, 10)
	}
	setRecord(all[2:], "older", 1, 10)
	setRecord(all[:1], "older-here", 1, 10)
	setRecord(all[:2], "emptied", 1, 10)
	setRecord(all[1:2], "unfinished", SinkBit, 0)
	setRecord(all[1:2], "sizeless", 2, 0)
	require.NoError(t, unix.Setxattr(handleOf(all[1].path, idOfPath("older-mode")), disperseVersion, append(make([]byte, 15), 1), 0))

	// A client records a write between each two questions.
	var writes uint64
	c := all.comparison(func(int, wire.NameQuery) error {
		writes++
		setRecord(all, "written", writes, 10)
		return nil
	})
	for _, unmarked := range []int{6, 0} {
		found, err := c.MarkBehind(t.Context(), always)
		require.NoError(t, err)
		require.Equal(t, unmarked, found)
		require.ElementsMatch(t, []string{"/older", "/older-here", "/emptied", "/unfinished", "/sizeless", "/older-mode"}, all.marked())
	}

	silent := errors.New("no answer")
	_, err := all.comparison(func(int, wire.NameQuery) error { return silent }).MarkBehind(t.Context(), always)
	require.ErrorIs(t, err, silent)
	_, err = all.comparison(nil).MarkBehind(t.Context(), func() bool { return false })
	require.ErrorIs(t, err, ErrUnwanted)
}

func TestDirectoriesWhoseVersionsDifferAreMarked(t *testing.T) {
	all := newTrees(t, 3)
	all.mkdir("same", "older", "older-mode")
	all[:2].mkdir("absent")
	for _, dir := range []string{"same", "older", "."} {
		all[0].mark(filepath.Join(all[0].path, dir), disperseVersion, 2)
		all[1].mark(filepath.Join(all[1].path, dir), disperseVersion, 2)
	}
	all[2].mark(filepath.Join(all[2].path, "same"), disperseVersion, 2)
	require.NoError(t, unix.Setxattr(filepath.Join(all[1].path, "older-mode"), disperseVersion, append(make([]byte, 15), 1), 0))

	found, err := all.comparison(nil).MarkBehind(t.Context(), always)
	require.NoError(t, err)
	require.Equal(t, 3, found)
	require.ElementsMatch(t, []string{"/", "/older", "/older-mode"}, all.marked())
}

func TestAFragmentThatCannotBeReadHidesNoOtherThatIsBehind(t *testing.T) {
	all := newTrees(t, 3)
	all.touch("unreadable", "older")
	setRecord(all[:2], "older", 1, 10)
	require.NoError(t, unix.Setxattr(handleOf(all[1].path, idOfPath("unreadable")), disperseSize, make([]byte, 17), 0))

	_, err := all.comparison(nil).MarkBehind(t.Context(), always)
	require.NoError(t, err)
	require.Equal(t, []string{"/older"}, all.marked())
}

func TestFilesThatAreBehindAreMarkedBeforeALongWalkEnds(t *testing.T) {
	all := newTrees(t, 3)
	all[0].mark(all[0].path, disperseVersion, 1)
	for i := range NameBatch {
		all.touch(fmt.Sprint(i))
		setRecord(all[:2], fmt.Sprint(i), 1, 10)
	}
	// The pause is none, so any walk is long. The bricks fall silent before its last file.
	silent := errors.New("no answer")
	found, err := all.comparison(func(_ int, q wire.NameQuery) error {
		if len(q.Records) == 1 {
			return silent
		}
		return nil
	}).MarkBehind(t.Context(), always)
	require.ErrorIs(t, err, silent)
	require.Equal(t, NameBatch, found)
}
