package brick

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"

	"github.com/bricklayer-storage/bricklayer/brick/fake"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestAPeerDisownsTheBricksThatWereAbandonedWithIt(t *testing.T) {
	v, b, _ := fake.TwoBricks(uuid.New())
	b.Abandoned = true
	r := status.RecordOf(store.NewSnapshot(v, b), b.BrickRef)
	assert.Equal(t, stepForget, next(situation{Record: r, hostMoved: true}))
	assert.Equal(t, stepStop, next(situation{Record: r, running: true, online: true}))
}
