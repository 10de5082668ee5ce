package volume

import (
	"context"
	"net/http"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
)

// deleting has every directory carry a volume's id, and that volume deleted as it is read.
type deleting struct {
	*pool
	volume state.Volume
}

func (d deleting) Ask(ctx context.Context, peer uuid.UUID, q wire.Query) (wire.Report, error) {
	if q.Directories == nil {
		return d.pool.Ask(ctx, peer, q)
	}
	_, err := d.store.Update(ctx, func(c *store.Change) error { c.Delete(d.volume); return nil })
	return wire.Report{OldBricks: map[string]wire.OldBrick{q.Directories[peer][0]: {Volume: d.volume.ID, Used: true}}}, err
}

func TestBricksOfAVolumeThatIsDeletedDuringTheCreateAreNotTakenUnchecked(t *testing.T) {
	p := newPool(t, gib)
	old := state.Volume{ID: uuid.New(), Name: "old"}
	_, err := p.store.Update(t.Context(), func(c *store.Change) error { c.Put(old); return nil })
	require.NoError(t, err)
	bricks := []api.BrickRequest{{PeerID: peerID(0).String(), Path: "/former/brick"}}
	req := api.VolumeCreateRequest{Name: "new", Force: true, Subvols: []api.SubvolRequest{{Type: "distribute", Bricks: bricks}}}
	answer := p.daemonWith(0, deleting{p, old}).POST("", req).is(http.StatusBadRequest)
	assert.Contains(t, answer.Body.String(), "a brick of volume old")
	assert.Empty(t, p.snapshot().Volumes())
}
