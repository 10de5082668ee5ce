package repair

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func TestAnExt4BrickBesideXFSIsReplacedOnlyIfItStaysBehindWhileAllWork(t *testing.T) {
	makeExt4 := func(s *stage, i int) {
		b, _ := s.Brick(s.slot(i).BrickRef)
		b.FSType = storage.Ext4
		s.Put(b)
	}
	for name, test := range map[string]struct {
		change   func(*stage)
		replaced bool
	}{
		"it stays behind":     {func(*stage) {}, true},
		"it is up to date":    {func(s *stage) { s.report(0, func(r *wire.BrickReport) { r.Marks = nil }) }, false},
		"it has just started": {func(s *stage) { s.report(2, func(r *wire.BrickReport) { r.Uptime = time.Second }) }, false},
		"its heal goes on":    {func(s *stage) { s.report(0, func(r *wire.BrickReport) { r.Stalled = time.Second }) }, false},
		"another is away":     {func(s *stage) { s.off(1) }, false},
		"another is ext4":     {func(s *stage) { makeExt4(s, 1) }, false},
	} {
		s := newStage(t, api.VolumeCreateRequest{Replica: 2, Arbiter: 1})
		makeExt4(s, 2)
		s.report(2, func(r *wire.BrickReport) { r.Uptime = time.Hour })
		s.report(0, func(r *wire.BrickReport) {
			r.Marks, r.Stalled = []wire.Marks{{Metadata: []string{s.slot(2).Name}}}, time.Minute
		})
		test.change(s)
		leaving, err := repairPolicy{}.need(s.view())
		require.NoError(t, err, name)
		require.Empty(t, leaving, "%s, and repair is off", name)
		leaving, err = repairPolicy{graces: Graces{Lost: time.Hour}}.need(s.view())
		require.NoError(t, err, name)
		if test.replaced {
			require.Equal(t, []state.Slot{s.slot(2)}, leaving, name)
		} else {
			require.Empty(t, leaving, name)
		}
	}
}
