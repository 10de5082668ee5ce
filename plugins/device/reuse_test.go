package device

import (
	"net/http"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestAFormerDeviceIsAddedUnderItsOwnIDUnlessThatHasARecord(t *testing.T) {
	h := newHost(t)
	former := uuid.New()
	h.label = former
	h.add(http.StatusBadRequest)
	reuse := api.DeviceAddRequest{Device: "/dev/vdb", Reuse: true}

	elsewhere := state.Device{ID: former, PeerID: uuid.New(), Path: "/dev/shared"}
	h.update(func(c *store.Change) { c.Put(elsewhere) })
	require.Contains(t, h.call(http.MethodPost, "", reuse, http.StatusBadRequest), "added as /dev/shared")

	unfinished := state.Device{ID: uuid.New(), PeerID: h.peer, Path: "/dev/vdb", Preparing: true}
	h.update(func(c *store.Change) {
		c.Delete(elsewhere)
		c.Put(unfinished)
	})
	h.call(http.MethodPost, "", reuse, http.StatusCreated)
	require.Len(t, h.records(), 1)
	require.Equal(t, former, h.records()[0].ID)
}

func TestAGivenUpDeviceComesBackWithoutItsBricksAndOneInServiceKeepsThem(t *testing.T) {
	h := newHost(t)
	h.label = uuid.New()
	dev := state.Device{ID: h.label, PeerID: h.peer, Path: "/dev/vdb"}
	var refs []state.BrickRef
	for range abandonBatch + 1 {
		refs = append(refs, state.BrickRef{ID: uuid.New(), PeerID: h.peer})
	}
	h.update(func(c *store.Change) {
		c.Put(dev)
		for _, ref := range refs {
			c.Put(state.Brick{BrickRef: ref, DeviceID: dev.ID, Claim: 1})
		}
	})
	requireBricks := func(want state.Brick) {
		h.update(func(c *store.Change) {
			for _, want.BrickRef = range refs {
				b, _ := c.Brick(want.BrickRef)
				require.Equal(t, want, b)
			}
		})
	}
	reuse := api.DeviceAddRequest{Device: dev.Path, Reuse: true}
	h.call(http.MethodPost, "", reuse, http.StatusBadRequest)
	requireBricks(state.Brick{DeviceID: dev.ID, Claim: 1})

	h.update(func(c *store.Change) { c.Delete(dev) })
	h.call(http.MethodPost, "", reuse, http.StatusCreated)
	requireBricks(state.Brick{Abandoned: true})
}
