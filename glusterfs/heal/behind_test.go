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

func (all trees) record(path string, version, size uint64) {
	for _, b := range all {
		b.mark(handleOf(b.path, idOfPath(path)), disperseVersion, version)
		b.mark(handleOf(b.path, idOfPath(path)), disperseSize, size)
	}
}

func TestOnlyFilesWhoseRecordsStayDifferentAreMarked(t *testing.T) {
	all := newTrees(t, 3)
	all.touch("same", "older", "older-here", "emptied", "unfinished", "sizeless", "written", "older-mode")
	for i := range nameBatch {
		all.touch(fmt.Sprint(i))
	}
	all[:2].touch("absent")
	all[:2].record("absent", 1, 10)
	for _, path := range []string{"same", "older", "older-here", "unfinished", "sizeless"} {
		all.record(path, 2, 10)
	}
	all[2:].record("older", 1, 10)
	all[:1].record("older-here", 1, 10)
	all[:2].record("emptied", 1, 10)
	all[1:2].record("unfinished", sinkBit, 0)
	all[1:2].record("sizeless", 2, 0)
	require.NoError(t, unix.Setxattr(handleOf(all[1].path, idOfPath("older-mode")), disperseVersion, append(make([]byte, 15), 1), 0))

	// A client records a write between each two questions.
	var writes uint64
	c := all.comparison(func(int, wire.NameQuery) error {
		writes++
		all.record("written", writes, 10)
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
	all[:2].record("older", 1, 10)
	require.NoError(t, unix.Setxattr(handleOf(all[1].path, idOfPath("unreadable")), disperseSize, make([]byte, 17), 0))

	_, err := all.comparison(nil).MarkBehind(t.Context(), always)
	require.NoError(t, err)
	require.Equal(t, []string{"/older"}, all.marked())
}

func TestFilesThatAreBehindAreMarkedBeforeALongWalkEnds(t *testing.T) {
	all := newTrees(t, 3)
	all[0].mark(all[0].path, disperseVersion, 1)
	for i := range nameBatch {
		all.touch(fmt.Sprint(i))
		all[:2].record(fmt.Sprint(i), 1, 10)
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
	require.Equal(t, nameBatch, found)
}
