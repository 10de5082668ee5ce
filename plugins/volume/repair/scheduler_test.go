package repair

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestAChangeDuringALookIsNotLeftToALongPause(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	s.Delete(s.DevicesOf(s.peers[1].ID)[0])
	c, now := &workItem{busy: true}, time.Now()
	r := &scheduler{flagged: map[string]bool{}, items: map[string]*workItem{"v": c}}
	require.True(t, r.handleEvents(s.Snapshot, []store.Event{{New: s.view().v}}))
	c.finish(time.Hour, now)
	require.Equal(t, heldPause, c.next.Sub(now))

	c.busy = true
	c.finish(time.Hour, now)
	require.Equal(t, time.Hour, c.next.Sub(now), "nothing changed during this look")
}

func TestLooksAtHeldVolumesComeAtABoundedRate(t *testing.T) {
	require.Equal(t, heldPause, pauseAmong(30, 1))
	for _, volumes := range []int{100, 10_000} {
		require.InDelta(t, 10, float64(volumes)/pauseAmong(volumes, 0.5).Seconds(), 0.01)
	}
}
