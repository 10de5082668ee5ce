package brick

import (
	"strings"
	"testing"
	"time"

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
	want, err := volfile.Brick(v, bricks[0], false)
	require.NoError(t, err)
	paths := []string{"/" + uuid.NewString() + "b"}
	for length := range 50 {
		paths = append(paths, "/"+strings.Repeat("b", length))
	}
	volfiles := p.Server.Backend()
	for _, path := range paths {
		file, err := volfiles.Volfile(t.Context(), volfile.BrickID(bricks[0].ID), rpc.Caller{Local: true, Name: path})
		require.NoError(t, err, path)
		require.Equal(t, want, file.Text, path)
	}
	require.True(t, isOnline(p.converge(v).Bricks[bricks[0].ID]))
}

// A mount that connected while the brick rejects everybody would unmount itself.
func TestClientThatWasJustToldAPortIsLeftTimeToArrive(t *testing.T) {
	t.Parallel()
	p := newSharingPeer(t, 32, 0)
	stays, leaves := p.tenant("stays"), p.tenant("leaves")
	require.Equal(t, stays.first.PID, leaves.first.PID)
	write(t, p.mount(leaves.Volume), "file")

	asked := time.Now()
	port, err := p.Server.Backend().BrickPort(t.Context(), leaves.brick.Path)
	require.NoError(t, err)
	require.Equal(t, leaves.first.Port, port)
	p.pool.setState(leaves.Volume, state.Stopped)
	require.False(t, p.now(leaves).Online)
	require.GreaterOrEqual(t, time.Since(asked), 2*time.Second)
}
