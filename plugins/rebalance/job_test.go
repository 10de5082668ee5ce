package rebalance

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/job"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestALayoutFixIsTheJobOfItsFirstOnlineOwnerAndSaysWhatBlocksIt(t *testing.T) {
	a, b := state.Peer{ID: uuid.New(), Presence: state.Presence{Name: "a"}}, state.Peer{ID: uuid.New(), Presence: state.Presence{Name: "b"}}
	v := state.Volume{
		ID: uuid.New(), Name: "data", State: state.Started, LayoutFix: &state.LayoutFix{Walk: state.WalkFix},
		Subvols: []state.Subvol{{Slots: []state.Slot{{BrickRef: state.BrickRef{PeerID: a.ID}}, {BrickRef: state.BrickRef{PeerID: b.ID}}}}},
	}
	online, subject := b.ID, job.Subject{ID: v.ID, Target: v.Name}
	kind := LayoutFixJobs{Online: func(peer uuid.UUID) bool { return peer == online }}
	status := func() job.Status {
		return kind.Describe(t.Context(), store.NewSnapshot(a, b, v), false, []job.Subject{subject})[0]
	}
	require.Equal(t, job.Work{Phase: job.UnderWay, Left: 2}, kind.Work(store.NewSnapshot(v), subject))
	require.Equal(t, "b", status().Owner)
	require.False(t, status().Blocked)

	for _, c := range []struct {
		change func()
		why    string
	}{
		{func() { v.LayoutFix.Error = "cannot mount" }, "cannot mount"},
		{func() { online = uuid.Nil }, "no peer"},
		{func() { v.State = state.Stopped }, "once the volume is started"},
	} {
		c.change()
		require.True(t, status().Blocked)
		require.Contains(t, status().Message, c.why)
	}
}
