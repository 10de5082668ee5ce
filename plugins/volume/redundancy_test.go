package volume

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

func TestHealthSaysHowMuchMoreAVolumeCanLose(t *testing.T) {
	up := sight{BrickReport: wire.BrickReport{Provisioned: true, Online: true}}
	away := sight{err: transaction.ErrOffline}
	replica, arbiter := Shape{Kind: state.Replicate, Width: 3}, Shape{Kind: state.Replicate, Width: 3, ArbiterSize: 1}
	disperse := Shape{Kind: state.Disperse, Width: 3, Redundancy: 1}
	for name, test := range map[string]struct {
		shape                 Shape
		sights                [3]sight
		filling               bool
		tolerance, redundancy int
	}{
		"replica":                 {replica, [3]sight{up, up, up}, false, 1, 2},
		"replica, one off":        {replica, [3]sight{away, up, up}, false, 0, 1},
		"replica, two off":        {replica, [3]sight{away, away, up}, false, 0, 0},
		"replica, one filling":    {replica, [3]sight{up, up, up}, true, 1, 1},
		"arbiter off":             {arbiter, [3]sight{up, up, away}, false, 0, 1},
		"arbiter, data brick off": {arbiter, [3]sight{away, up, up}, false, 0, 0},
		"disperse":                {disperse, [3]sight{up, up, up}, false, 1, 1},
		"disperse, one off":       {disperse, [3]sight{up, away, up}, false, 0, 0},
	} {
		snap, v, answers := observed(test.shape, test.sights)
		v.State = state.Started
		if test.filling {
			v.Subvols[0].Slots[0].Stage = state.Filling
		}
		got := HealthOf(snap, v, answers)
		assert.Equal(t, []int{test.tolerance, test.redundancy}, []int{got.FaultTolerance, got.Redundancy}, name)
	}
}
