package ec

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/glusterfs/bricktest"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
)

func TestAFragmentThatLostBytesDoesNotShareTheVersionOfAWholeOne(t *testing.T) {
	b, gfid := bricktest.New(t), uuid.New()
	path := b.Create(filepath.Join(b.Path, ".glusterfs", bricktest.Handle(gfid)))
	b.List("xattrop", gfid.String())
	b.Mark(path, ondisk.ECVersion, 1)
	b.Mark(path, ondisk.ECSize, 1500)
	at := func(length int64) string {
		require.NoError(t, os.Truncate(path, length))
		versions, err := Versions(t.Context(), b.Path, 2, nil)
		require.NoError(t, err)
		return versions[gfid]
	}
	whole := at(1024)
	require.NotEmpty(t, whole)
	require.Equal(t, whole, at(1536), "an append is under way")
	require.NotEqual(t, whole, at(512))
	require.NotEqual(t, whole, at(0))
}
