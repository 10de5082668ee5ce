package brick

import (
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/state"
)

func TestNoBrickPathIsTakenForTheIDOfASharedProcess(t *testing.T) {
	t.Parallel()
	pl := newPool(t, 31, 1)
	p := pl.peers[0]
	v, bricks := pl.create("data", state.Started)
	want, err := volfile.Brick(v, bricks[0])
	require.NoError(t, err)
	paths := []string{"/" + uuid.NewString() + "b"}
	for length := range 50 {
		paths = append(paths, "/"+strings.Repeat("b", length))
	}
	portal := newPortal(p.cfg, p.table, p.sharing)
	for _, path := range paths {
		file, err := portal.Volfile(t.Context(), volfile.BrickID(bricks[0].ID), rpc.Caller{Local: true, Name: path})
		require.NoError(t, err, path)
		require.Equal(t, want, file.Text, path)
	}
	require.True(t, isOnline(p.converge(v).Bricks[bricks[0].ID]))
}
