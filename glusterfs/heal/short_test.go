package heal

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
)

func TestOnlyFragmentsThatLostBytesArePutIntoTheBacklog(t *testing.T) {
	b := newBrick(t)
	fragment := func(size uint64, length int64) uuid.UUID {
		gfid := uuid.New()
		path := b.create(filepath.Join(b.path, ".glusterfs", handle(gfid)))
		b.mark(path, disperseSize, size)
		require.NoError(t, os.Truncate(path, length))
		return gfid
	}
	fragment(0, 0)
	fragment(1500, 1024)
	fragment(1500, 2048)
	lost := []uuid.UUID{fragment(1500, 512), fragment(1, 0)}

	marked, err := MarkShort(b.path, 2, func() bool { return false })
	require.NoError(t, err)
	require.Zero(t, marked)
	for range 2 {
		marked, err = MarkShort(b.path, 2, func() bool { return true })
		require.NoError(t, err)
		require.Equal(t, 2, marked)
		require.ElementsMatch(t, lost, b.read(Query{Kind: state.Disperse, Now: time.Now()}).Fragments)
	}
}
