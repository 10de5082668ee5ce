package heal

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
)

func (all trees) record(path string, version, size uint64) {
	for _, b := range all {
		b.mark(handleOf(b.path, idOfPath(path)), disperseVersion, version)
		b.mark(handleOf(b.path, idOfPath(path)), disperseSize, size)
	}
}

func TestOnlyFilesWhoseRecordsStayDifferentAreMarked(t *testing.T) {
	all := newTrees(t, 3)
	all.touch("same", "older", "older-here", "emptied", "unfinished", "sizeless", "written")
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

	// A client records a write between each two questions.
	var writes uint64
	c := all.comparison(func(int, state.NameQuery) error {
		writes++
		all.record("written", writes, 10)
		return nil
	})
	for _, unmarked := range []int{5, 0} {
		found, err := c.MarkBehind(t.Context(), always)
		require.NoError(t, err)
		require.Equal(t, unmarked, found)
		require.ElementsMatch(t, []string{"/older", "/older-here", "/emptied", "/unfinished", "/sizeless"}, all.marked())
	}

	silent := errors.New("no answer")
	_, err := all.comparison(func(int, state.NameQuery) error { return silent }).MarkBehind(t.Context(), always)
	require.ErrorIs(t, err, silent)
}
