package ec

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/bricktest"
	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state"
)

func TestOnlyFragmentsThatLostBytesOrTheEndOfAHealArePutIntoTheBacklog(t *testing.T) {
	b := bricktest.New(t)
	fragment := func(size uint64, length int64) uuid.UUID {
		gfid := uuid.New()
		path := b.Create(filepath.Join(b.Path, ".glusterfs", bricktest.Handle(gfid)))
		b.Mark(path, ondisk.ECSize, size)
		require.NoError(t, os.Truncate(path, length))
		return gfid
	}
	fragment(0, 0)
	fragment(1500, 1024)
	fragment(1500, 2048)
	unfinished := fragment(0, 1024)
	b.Mark(ondisk.HandlePath(b.Path, unfinished), ondisk.ECVersion, uint64(SinkBit))
	lost := []uuid.UUID{fragment(1500, 512), fragment(1, 0), unfinished}

	marked, err := MarkShort(b.Path, 2, func() bool { return false })
	require.NoError(t, err)
	require.Zero(t, marked)

	// The first file that it meets cannot be read: its size is of no known form.
	unreadable := b.Create(filepath.Join(b.Path, ".glusterfs", bricktest.Handle(uuid.UUID{15: 2})))
	require.NoError(t, unix.Setxattr(unreadable, ondisk.ECSize, make([]byte, 17), 0))
	for _, unmarked := range []int{2, 0} {
		marked, err = MarkShort(b.Path, 2, func() bool { return true })
		require.ErrorContains(t, err, unreadable)
		require.Equal(t, unmarked, marked)
		require.ElementsMatch(t, lost, b.Read(healindex.Query{Kind: state.Disperse, Now: time.Now()}).Fragments)
	}
}
