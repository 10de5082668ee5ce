package brick

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/brick/loop"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

func TestAnXFSBrickThatMustWaitToGrowAgainDoesSoWithNoFault(t *testing.T) {
	t.Parallel()
	pl := newPoolOf(t, 64, 1, 512*storage.MiB)
	p := pl.peers[0]
	v, bricks := pl.createOf("data", state.Started, 320*storage.MiB)
	p.converge(v)
	recorded := func() state.Brick {
		b, _ := pl.view().Brick(bricks[0].BrickRef)
		return b
	}
	for _, size := range []uint64{346 * storage.MiB, 426 * storage.MiB} {
		b := recorded()
		b.Size = size
		loop.Lay(&b)
		pl.commit(func(c *store.Change) { require.NoError(t, transaction.GrowBrick(c, b)) })
		pl.eventually("the brick grows", func() bool { return !recorded().Growing })
	}
	usage, err := storage.Usage(bricks[0].Path)
	require.NoError(t, err)
	require.Greater(t, usage.Capacity, 350*storage.MiB)
	report := p.converge(v).Bricks[bricks[0].ID]
	require.True(t, isOnline(report))
	require.Empty(t, report.LastError)
}
