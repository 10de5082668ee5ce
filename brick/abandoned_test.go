package brick

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"

	"github.com/bricklayer-storage/bricklayer/store"
)

func TestAPeerDisownsTheBricksThatWereAbandonedWithIt(t *testing.T) {
	v, b, _ := twoBricks(uuid.New())
	b.Abandoned = true
	r := recordOf(store.NewSnapshot(v, b), b.BrickRef)
	assert.Equal(t, stepForget, next(situation{record: r, hostMoved: true}))
	assert.Equal(t, stepStop, next(situation{record: r, running: true, online: true}))
}
