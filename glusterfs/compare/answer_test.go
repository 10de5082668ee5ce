package compare_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/glusterfs/bricktest"
	"github.com/bricklayer-storage/bricklayer/glusterfs/compare"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func TestThePartsOfADirectoryHoldEachNameOnce(t *testing.T) {
	all := bricktest.NewTrees(t, 1)
	var want, got []string
	for i := range 30 {
		want = append(want, fmt.Sprint("name\xff", i))
	}
	all.Touch(want...)
	parts := compare.PartsFor([]wire.DirectoryDigest{{Present: true}, {Present: true, Count: 2 * compare.PartSize}})
	for part := range parts {
		entries, err := compare.EntriesOf(t.Context(), all[0].Path, wire.DirectoryPart{Directory: bricktest.ID("."), Part: part, Of: parts})
		require.NoError(t, err)
		require.Less(t, len(entries), len(want))
		got = append(got, compare.Column(entries, func(e wire.Entry) string { return string(e.Base) })...)
	}
	require.ElementsMatch(t, want, got)
}
