package check

import (
	"errors"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/brick/fake"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestADifferenceIsAProblemOnlyOnceItOutlastsTheWorkOnItsBrick(t *testing.T) {
	id := uuid.New()
	found, busy := []api.Problem{{Code: api.ProblemProcessMissing, BrickID: id}}, map[uuid.UUID]bool{id: true}
	require.Equal(t, api.Check{InProgress: found}, confirm(nil, found, nil))
	require.Equal(t, api.Check{InProgress: found}, confirm(found, found, busy))
	require.Equal(t, api.Check{Problems: found}, confirm(found, found, nil))
	failing := []api.Problem{{Code: api.ProblemWorkFailing, BrickID: id}}
	require.Equal(t, api.Check{Problems: failing}, confirm(failing, failing, busy), "a retry under way does not hide the failure")
}

func TestProcessesAreHeldAgainstTheRecords(t *testing.T) {
	self := uuid.New()
	v, b, _ := fake.TwoBricks(self)
	v.State, b.Provisioned = state.Started, true
	s := observation{
		self: self, snap: store.NewSnapshot(v, b), bricks: map[uuid.UUID]brickObservation{b.ID: {}},
		running:   process.Listing{Bricks: map[uuid.UUID][]int{uuid.New(): {70}}, SelfHeals: []int{80, 81}},
		healFault: errors.New("it crashed"),
	}
	found := s.differences()
	require.Len(t, found, 4)
	for i, says := range []string{"has no process", "it crashed", "process 70", "[80 81]"} {
		require.Contains(t, found[i].Message, says)
	}
}
