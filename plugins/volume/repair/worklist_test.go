package repair

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair/rebuild"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestRepairReconcilesNoVolumeWhileAllIsWell(t *testing.T) {
	s, list := newStage(t, api.VolumeCreateRequest{Replica: 3}), newWorklist()
	c := repairPolicy{graces: Graces{Deferred: time.Minute, Lost: time.Hour}, away: map[uuid.UUID]time.Duration{s.peers[0].ID: time.Minute}}
	_, news := list.handleEvents(s.Snapshot, []store.Event{{New: s.view().Volume}})
	require.False(t, news)
	require.Empty(t, list.refresh(s.Snapshot, c, true))

	device := s.DevicesOf(s.peers[1].ID)[0]
	s.Delete(device)
	_, news = list.handleEvents(s.Snapshot, []store.Event{{Old: device}})
	require.True(t, news)
	require.Equal(t, []string{"v"}, list.refresh(s.Snapshot, c, true))
}

// listed returns a list on which the stage's volume is.
func (s *stage) listed() *worklist {
	list := newWorklist()
	list.handleEvents(s.Snapshot, []store.Event{{New: s.view().Volume}})
	require.Equal(s.t, []string{"v"}, list.refresh(s.Snapshot, repairPolicy{}, true))
	return list
}

func TestAChangeDuringALookIsNotLeftToALongPause(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	s.Delete(s.DevicesOf(s.peers[1].ID)[0])
	list := s.listed()
	item, _ := list.start("v")
	wake, _ := list.handleEvents(s.Snapshot, []store.Event{{New: s.view().Volume}})
	require.Empty(t, wake, "the change may have been its own")
	require.Equal(t, heldPause, list.finish(item, time.Hour))

	item, _ = list.start("v")
	require.Equal(t, time.Hour, list.finish(item, time.Hour), "nothing changed during this look")
}

func TestAPeerThatLeadsAgainHasForgottenTheEmptyBacklogs(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	s.replace(t, 0, rebuild.ByOperator)
	list := s.listed()
	item, _ := list.start("v")
	item.emptySince[s.view().Name] = time.Now()
	list.finish(item, 0)

	require.Empty(t, list.refresh(s.Snapshot, repairPolicy{}, false))
	require.Equal(t, []string{"v"}, list.refresh(s.Snapshot, repairPolicy{}, true))
	item, _ = list.start("v")
	require.Empty(t, item.emptySince)
}

func TestLooksAtHeldVolumesComeAtABoundedRate(t *testing.T) {
	require.Equal(t, heldPause, pauseAmong(30, 1))
	for _, volumes := range []int{100, 10_000} {
		require.InDelta(t, 10, float64(volumes)/pauseAmong(volumes, 0.5).Seconds(), 0.01)
	}
}
