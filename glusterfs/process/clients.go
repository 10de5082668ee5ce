package process

import (
	"context"

	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/state"
)

// Connections asks a brick's process who is connected to it.
func (r *Runner) Connections(ctx context.Context, b state.Brick) ([]rpc.Connection, error) {
	return rpc.Control{Socket: r.brickFiles(b.ID).socket}.Connections(ctx, b.Path)
}
