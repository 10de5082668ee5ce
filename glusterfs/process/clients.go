package process

import (
	"context"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
)

// Connections asks a brick's process who is connected to it.
func (r *Runner) Connections(ctx context.Context, brick uuid.UUID) ([]rpc.Connection, error) {
	return rpc.Control{Socket: r.brickFiles(brick).socket}.Connections(ctx)
}
