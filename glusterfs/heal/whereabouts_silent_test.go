package heal

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestALinkThatASilentBrickMayShareIsNotRenamedAway(t *testing.T) {
	all := newTrees(t, 5)
	all.mkdir("a", "b")
	all.touch("file")
	for to, some := range map[string]trees{"a/p": all[:3], "b/q": all[1:]} {
		begin(some, filepath.Dir(to))
		for _, b := range some {
			require.NoError(t, os.Link(filepath.Join(b.path, "file"), filepath.Join(b.path, to)))
		}
	}
	follow(all, 1)
	require.Equal(t, "a/p b/q file", pathsOf(all, idOfPath("file"))[0])
}
