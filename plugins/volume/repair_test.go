package volume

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
	c, now := &care{busy: true}, time.Now()
	r := &repairer{unsettled: map[string]bool{}, cares: map[string]*care{"v": c}}
	require.True(t, r.absorb(s.Snapshot, []store.Event{{New: s.scene().v}}))
	c.rest(time.Hour, now)
	require.Equal(t, heldPause, c.next.Sub(now))

	c.busy = true
	c.rest(time.Hour, now)
	require.Equal(t, time.Hour, c.next.Sub(now), "nothing changed during this look")
}
