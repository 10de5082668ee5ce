package peer

import (
	"net/http"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"

	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestForceGivesUpOnlyAPeerThatDoesNotAnswer(t *testing.T) {
	peer := state.Peer{ID: uuid.New()}
	bricks := []any{
		state.Device{PeerID: peer.ID, Bricks: 1},
		state.Brick{BrickRef: state.BrickRef{ID: uuid.New(), PeerID: peer.ID}},
		state.Brick{BrickRef: state.BrickRef{ID: uuid.New(), PeerID: peer.ID}, Explicit: true},
	}
	removals := []any{state.Removal{Brick: state.Brick{BrickRef: state.BrickRef{PeerID: peer.ID}}}}
	degraded := quorum.Cluster{Seats: []quorum.Seat{{ID: peer.ID.String(), Healthy: true}, {ID: "b", Healthy: true}, {ID: "c"}}}
	for name, c := range map[string]struct {
		departure
		records []any
		status  int
		words   string
	}{
		"alive and empty":             {departure{alive: true}, nil, 0, ""},
		"alive with bricks":           {departure{alive: true}, bricks, http.StatusForbidden, "holds 2 bricks; move them"},
		"alive with bricks, by force": {departure{alive: true, force: true}, bricks, http.StatusForbidden, "holds 2 bricks; move them"},
		"alive with removals":         {departure{alive: true}, removals, http.StatusConflict, "storage of deleted bricks"},
		"needed as a voter":           {departure{alive: true, cluster: degraded}, nil, http.StatusConflict, "healthy voter"},
		"needed as a voter, by force": {departure{alive: true, force: true, cluster: degraded}, nil, http.StatusConflict, "healthy voter"},
		"dead":                        {departure{}, nil, http.StatusConflict, "with force"},
		"dead with bricks":            {departure{}, bricks, http.StatusForbidden, "with force"},
		"dead with bricks, by force":  {departure{force: true}, bricks, 0, ""},
	} {
		err := c.check(store.NewSnapshot(c.records...), peer)
		if c.status == 0 {
			assert.NoError(t, err, name)
			continue
		}
		assert.ErrorContains(t, err, c.words, name)
		assert.Equal(t, c.status, rest.StatusOf(err), name)
	}
}
