package heal

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
)

func TestAFragmentThatLostBytesDoesNotShareTheVersionOfAWholeOne(t *testing.T) {
	b, gfid := newBrick(t), uuid.New()
	path := b.create(filepath.Join(b.path, ".glusterfs", handle(gfid)))
	b.list("xattrop", gfid.String())
	b.mark(path, disperseVersion, 1)
	b.mark(path, disperseSize, 1500)
	at := func(length int64) string {
		require.NoError(t, os.Truncate(path, length))
		versions, err := Versions(t.Context(), b.path, 2, nil)
		require.NoError(t, err)
		return versions[gfid]
	}
	whole := at(1024)
	require.NotEmpty(t, whole)
	require.Equal(t, whole, at(1536), "an append is under way")
	require.NotEqual(t, whole, at(512))
	require.NotEqual(t, whole, at(0))
}
