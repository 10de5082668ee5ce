package join

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestOnlyALoneGuestIsAddedAndOnlyOnce(t *testing.T) {
	pool, id := state.Pool{ID: uuid.New(), Format: state.Format}, uuid.New()
	wanted := state.Peer{ID: id, Admission: uuid.New(), Joining: true}
	invited, joined := state.Peer{ID: id, Admission: uuid.New(), Joining: true}, state.Peer{ID: id}
	lone, ours := func(*greeting) {}, func(g *greeting) { g.PoolID = pool.ID }
	for name, c := range map[string]struct {
		records   []any
		guest     func(*greeting)
		err       error
		admission uuid.UUID
	}{
		"a lone daemon":               {nil, lone, nil, wanted.Admission},
		"an invitation cut short":     {[]any{invited}, lone, nil, invited.Admission},
		"one that took its welcome":   {[]any{invited}, ours, nil, invited.Admission},
		"a peer":                      {[]any{joined}, ours, ErrAlreadyPeer, uuid.Nil},
		"a peer that left unrecorded": {[]any{joined}, lone, ErrAlreadyPeer, uuid.Nil},
		"one that is still leaving":   {nil, ours, errStillLeaving, uuid.Nil},
		"one with volumes":            {nil, func(g *greeting) { g.Refusal = "it has volumes" }, ErrNotLone, uuid.Nil},
		"an older format":             {nil, func(g *greeting) { g.Format-- }, ErrNotLone, uuid.Nil},
		"another etcd":                {nil, func(g *greeting) { g.Cluster = 7 }, ErrNotLone, uuid.Nil},
	} {
		guest := greeting{PeerID: id, PoolID: uuid.New(), Format: state.Format}
		c.guest(&guest)
		change := store.NewChange(store.NewSnapshot(append(c.records, pool)...))
		assert.ErrorIs(t, addPeer(change, guest, 0, wanted), c.err, name)
		after, _ := change.Peer(id)
		assert.Equal(t, c.admission, after.Admission, name)
		assert.True(t, c.err == nil || change.Empty(), name)
	}
}
