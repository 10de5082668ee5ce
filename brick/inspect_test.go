package brick

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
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
	v, b, _ := twoBricks(self)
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

func TestADescriptionHasThePoolsFormatAndOutlastsARise(t *testing.T) {
	v, b, sibling := twoBricks(uuid.New())
	b.Path, b.DeviceID = filepath.Join(t.TempDir(), "brick"), uuid.New()
	keepAt := func(format int) int {
		require.NoError(t, keepDescription(store.NewSnapshot(state.Pool{Format: format}, v, b, sibling), b))
		d, err := readDescription(b)
		require.NoError(t, err)
		return d.Format
	}
	require.Equal(t, state.FirstFormat, keepAt(state.FirstFormat))
	require.Equal(t, state.FirstFormat, keepAt(state.Format), "a rise alone writes nothing")
	v.Metadata = map[string]string{"owner": "sales"}
	require.Equal(t, state.Format, keepAt(state.Format))
	require.Equal(t, state.FirstFormat, keepAt(state.FirstFormat), "an older backup was restored")
}

func TestADescriptionFollowsItsVolumeAndHoldsNoLogin(t *testing.T) {
	self := uuid.New()
	v, b, sibling := twoBricks(self)
	v.Login, v.Pending = state.Login{Username: "someone", Password: "hunter2"}, true
	b.Path, b.DeviceID = filepath.Join(t.TempDir(), "brick"), uuid.New()
	keep := func() (os.FileInfo, string) {
		require.NoError(t, keepDescription(store.NewSnapshot(v, b, sibling), b))
		info, err := os.Stat(descriptionPath(b))
		require.NoError(t, err)
		text, err := os.ReadFile(descriptionPath(b))
		require.NoError(t, err)
		return info, string(text)
	}
	first, text := keep()
	require.NotContains(t, text, "someone")
	require.NotContains(t, text, "hunter2")

	old := v
	v.Pending, v.State, v.StateChanges, b.Provisioned = false, state.Stopped, 2, !b.Provisioned
	second, _ := keep()
	require.True(t, os.SameFile(first, second), "neither a create nor a start writes it again")
	require.Empty(t, outdatedDescriptions(self, nil, store.Event{Old: old, New: v}))

	v.Metadata = map[string]string{"owner": "sales"}
	require.Equal(t, []uuid.UUID{b.ID}, outdatedDescriptions(self, nil, store.Event{Old: old, New: v}))
	_, text = keep()
	require.Contains(t, text, "sales")

	require.NoError(t, os.WriteFile(descriptionPath(b), []byte(`{"format":99}`), 0o600))
	require.ErrorContains(t, keepDescription(store.NewSnapshot(v, b, sibling), b), "upgrade glusterd2")
}
