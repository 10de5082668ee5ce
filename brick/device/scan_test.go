package device

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestChangesWakeOnlyTheDevicesThatTheyConcern(t *testing.T) {
	self, pool := uuid.New(), state.Pool{Generation: 2}
	dev := state.Device{ID: uuid.New(), PeerID: self, Surveyed: 2}
	claimed := dev
	claimed.Claimed = 1
	for name, c := range map[string]struct {
		old, now any
		want     []uuid.UUID
	}{
		"a claim":              {dev, claimed, nil},
		"a device first seen":  {nil, dev, []uuid.UUID{dev.ID}},
		"a recovery":           {state.Pool{Generation: 1}, pool, []uuid.UUID{dev.ID}},
		"a rise of the format": {state.Pool{Format: 1}, state.Pool{Format: 2}, nil},
		"a brick":              {nil, state.Brick{BrickRef: state.BrickRef{PeerID: self}, DeviceID: dev.ID}, nil},
	} {
		assert.Equal(t, c.want, toScan(self, store.NewSnapshot(pool, dev), []store.Event{{Old: c.old, New: c.now}}), name)
	}
}
