package heal

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// The last brick missed a rotation. A later rename is cut short between two
// directories, on each of which another brick has an old mark.
func TestAnOutdatedNameIsNotTakenFromAFileThatKBricksHaveThere(t *testing.T) {
	all := newTrees(t, 6)
	all.mkdir("a", "b")
	all.touch("a/log")
	mv(all[:5], "a/log", "a/log.1")
	all[:5].touch("a/new")
	mv(all[:5], "a/new", "a/log")
	begin(all[:1], "a")
	begin(all[4:5], "b")
	begin(all[2:5], "a", "b")
	mv(all[:2], "a/log.1", "b/archived")
	follow(all, 0)
	require.Equal(t, []string{"a/log", "a/log", "a/log", "a/log", "a/log", ""}, pathsOf(all, idOfPath("a/new")))
}
