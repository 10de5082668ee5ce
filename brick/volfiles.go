package brick

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
)

const (
	// fetchTimeout bounds the wait for a brick that was told of a new
	// volfile. One that is slower takes it all the same.
	fetchTimeout = 2 * time.Second
	fetchPoll    = 5 * time.Millisecond
)

// awaitVolfiles waits until those of the bricks that are connected have been
// sent their present volfiles.
func (m *Manager) awaitVolfiles(ctx context.Context, bricks []uuid.UUID) {
	// This spares a create the look at every connection.
	if !slices.ContainsFunc(bricks, func(id uuid.UUID) bool { return m.local.Table.Get(id).Process != nil }) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	concerned := func(id volfile.ID) bool { return id.Kind == volfile.KindBrick && slices.Contains(bricks, id.Brick) }
	behind := func(h rpc.Holder) bool {
		text, err := m.volfiles.volfileText(m.local.Store.Snapshot(), h.ID)
		return err == nil && rpc.DigestOf(text) != h.Digest
	}
	for slices.ContainsFunc(m.server.Holders(concerned), behind) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(fetchPoll):
		}
	}
}
