package loop

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/state"
)

func TestSparseBricksMayClaimMoreThanTheDisk(t *testing.T) {
	r, ctx, root := rig{Provisioner: &Provisioner{}, t: t}, t.Context(), newDisk(t, 1<<30)
	asked := newDevice(subdir(t, root, "sparse"), MaxSize+mib)
	asked.Sparse = true
	_, err := r.Prepare(ctx, asked, nil)
	require.ErrorIs(t, err, storage.ErrRefused)
	asked.Limit = 8 << 30
	r.dev, err = r.Prepare(ctx, asked, nil)
	require.NoError(t, err)
	require.Equal(t, asked.Limit, r.dev.Total)

	small, large := r.written(200*mib), r.written(2<<30)
	large.Size = 4 << 30
	require.NoError(t, r.Grow(ctx, r.dev, large))
	for _, b := range []state.Brick{small, large} {
		r.unmount(b)
		r.start(b)
		r.requireKept(b)
		require.Equal(t, b.Size, r.image(b).size)
		require.Less(t, r.image(b).allocated, b.Size/10)
	}
	require.ErrorIs(t, r.Provision(ctx, r.dev, r.brick(4<<30)), storage.ErrNoRoom, "the total still binds")

	_, err = r.Prepare(ctx, newDevice(subdir(t, root, "full"), 500*mib), []state.Device{r.dev})
	require.NoError(t, err, "nothing is promised to a sparse neighbour")
	_, err = r.Prepare(ctx, newDevice(r.dev.Path, 2<<30), nil)
	require.ErrorContains(t, err, "to spare", "holes are no room")
}
