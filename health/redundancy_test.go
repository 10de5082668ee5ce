package health

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

func TestHealthSaysHowMuchMoreAVolumeCanLose(t *testing.T) {
	up := observation{BrickReport: wire.BrickReport{Provisioned: true, Online: true}}
	away := observation{err: transaction.ErrOffline}
	replica, arbiter := shape{kind: state.Replicate}, shape{kind: state.Replicate, arbiter: true}
	disperse := shape{kind: state.Disperse, redundancy: 1}
	for name, test := range map[string]struct {
		shape                 shape
		observations          [3]observation
		filling               bool
		tolerance, redundancy int
	}{
		"replica":                 {replica, [3]observation{up, up, up}, false, 1, 2},
		"replica, one off":        {replica, [3]observation{away, up, up}, false, 0, 1},
		"replica, two off":        {replica, [3]observation{away, away, up}, false, 0, 0},
		"replica, one filling":    {replica, [3]observation{up, up, up}, true, 1, 1},
		"arbiter off":             {arbiter, [3]observation{up, up, away}, false, 0, 1},
		"arbiter, data brick off": {arbiter, [3]observation{away, up, up}, false, 0, 0},
		"disperse":                {disperse, [3]observation{up, up, up}, false, 1, 1},
		"disperse, one off":       {disperse, [3]observation{up, away, up}, false, 0, 0},
	} {
		snap, v, answers := observed(test.shape, test.observations)
		v.State = state.Started
		if test.filling {
			v.Subvols[0].Slots[0].Stage = state.Filling
		}
		got := Of(snap, v, answers)
		assert.Equal(t, []int{test.tolerance, test.redundancy}, []int{got.FaultTolerance, got.Redundancy}, name)
	}
}
