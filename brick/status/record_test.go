package status

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"

	"github.com/bricklayer-storage/bricklayer/brick/fake"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestOnlyABricksOwnAcceptedAndStartedVolumeWantsIt(t *testing.T) {
	self := uuid.New()
	v, b, _ := fake.TwoBricks(self)
	namesake, _, _ := fake.TwoBricks(self)
	pending, stopped := v, v
	pending.Pending, stopped.State = true, state.Stopped
	assert.True(t, RecordOf(store.NewSnapshot(v, b), b.BrickRef).Wanted)
	for _, other := range []state.Volume{namesake, pending, stopped} {
		assert.False(t, RecordOf(store.NewSnapshot(other, b), b.BrickRef).Wanted)
	}
}
