package brick

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"

	"github.com/bricklayer-storage/bricklayer/brick/fake"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestNextStep(t *testing.T) {
	made := state.Brick{Provisioned: true}
	idle, wanted := status.Record{Brick: made, Live: true}, status.Record{Brick: made, Live: true, Wanted: true}
	for name, c := range map[string]struct {
		situation
		want step
	}{
		"a new brick is provisioned in any state":       {situation{Record: status.Record{Live: true}}, stepProvision},
		"a provisioned brick is only mounted":           {situation{Record: wanted}, stepMount},
		"a stopped brick stays mounted":                 {situation{Record: idle}, stepMount},
		"a stopped brick is not started":                {situation{Record: idle, verified: true}, stepRest},
		"a verified brick is started":                   {situation{Record: wanted, verified: true}, stepStart},
		"a serving brick is left alone":                 {situation{Record: wanted, verified: true, running: true, online: true}, stepRest},
		"a process that does not serve is ended":        {situation{Record: wanted, running: true}, stepStop},
		"a stopped volume's process is ended":           {situation{Record: idle, running: true, online: true}, stepStop},
		"the host is recorded before all that may fail": {situation{Record: status.Record{Live: true}, hostMoved: true}, stepMoveHost},
		"a dropped brick is stopped first": {
			situation{Record: status.Record{Dropped: true, Scanned: true}, running: true, online: true}, stepStop,
		},
		"a removal waits for the scan": {situation{Record: status.Record{Dropped: true}}, stepScan},
		"a dropped brick is removed": {
			situation{Record: status.Record{Dropped: true, Scanned: true}, hostMoved: true}, stepRemove,
		},
		"an unknown process is ended": {situation{running: true, online: true}, stepStop},
		"unknown storage is kept":     {situation{Record: status.Record{Scanned: true}, hostMoved: true}, stepForget},
	} {
		assert.Equal(t, c.want, next(c.situation), name)
	}
}

func TestChangesWakeOnlyWhatTheyConcern(t *testing.T) {
	self := uuid.New()
	v, mine, theirs := fake.TwoBricks(self)
	pool := state.Pool{Generation: 2}
	snap := store.NewSnapshot(pool, v, mine, theirs)
	moved, made, tagged, stopped := theirs, theirs, v, v
	moved.Host, made.Provisioned, tagged.Metadata, stopped.State = "elsewhere", true, map[string]string{"a": "b"}, state.Stopped
	namesake, successor, _ := fake.TwoBricks(self)
	all := map[volfile.ID]bool{
		volfile.ClientID("data"): true, volfile.TrustedClientID("data"): true,
		volfile.FirstSubvolumeID("data"): true, volfile.BrickID(mine.ID): true,
	}
	data := map[string]bool{"data": true}

	for name, c := range map[string]struct {
		old, now any
		want     effects
	}{
		"own brick":            {nil, mine, effects{bricks: []uuid.UUID{mine.ID}}},
		"own removal":          {nil, state.Removal{Brick: mine}, effects{bricks: []uuid.UUID{mine.ID}}},
		"another's removal":    {nil, state.Removal{Brick: theirs}, effects{}},
		"another's provision":  {theirs, made, effects{}},
		"another's move":       {theirs, moved, effects{volfiles: all, healing: data}},
		"metadata":             {v, tagged, effects{}},
		"start":                {stopped, v, effects{bricks: []uuid.UUID{mine.ID, mine.ID}, volfiles: all, healing: data}},
		"stop":                 {v, stopped, effects{bricks: []uuid.UUID{mine.ID, mine.ID}, healing: data}},
		"a name reused":        {v, namesake, effects{bricks: []uuid.UUID{mine.ID, successor.ID}, healing: data}},
		"a rise of the format": {state.Pool{Format: 1}, state.Pool{Format: 2}, effects{everyClient: true}},
		"a peer's zone":        {state.Peer{}, state.Peer{Zone: "z"}, effects{}},
		"a peer's address":     {state.Peer{}, state.Peer{Presence: state.Presence{ClientAddress: "a:1"}}, effects{everyClient: true}},
	} {
		if c.want.volfiles == nil {
			c.want.volfiles = map[volfile.ID]bool{}
		}
		if c.want.healing == nil {
			c.want.healing = map[string]bool{}
		}
		assert.Equal(t, c.want, effectsOf(self, snap, []store.Event{{Old: c.old, New: c.now}}), name)
	}
}

func TestOnlyTheFirstSubvolumeIsSeededAndOnlyUntilLayoutsChange(t *testing.T) {
	first, second := state.Subvol{Name: "first"}, state.Subvol{Name: "second"}
	joining := state.Volume{Subvols: []state.Subvol{first}, Expansion: &state.Expansion{Subvols: []state.Subvol{second}}}
	assert.True(t, takesAllNames(joining, first))
	assert.False(t, takesAllNames(joining, second))

	for fix, want := range map[*state.LayoutFix]bool{{}: true, {Walk: state.WalkFix}: false, nil: false} {
		v := state.Volume{Subvols: []state.Subvol{first, second}, LayoutFix: fix}
		assert.Equal(t, want, takesAllNames(v, first), "%+v", fix)
		assert.False(t, takesAllNames(v, second), "%+v", fix)
	}
}
