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
	all[:5].mv("a/log", "a/log.1")
	all[:5].touch("a/new")
	all[:5].mv("a/new", "a/log")
	all[:1].begin("a")
	all[4:5].begin("b")
	all[2:5].begin("a", "b")
	all[:2].mv("a/log.1", "b/archived")
	all.follow(0)
	require.Equal(t, []string{"a/log", "a/log", "a/log", "a/log", "a/log", ""}, all.paths(idOfPath("a/new")))
}
