package volume

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

func TestEachBrickThatIsDownOrBehindHasAReason(t *testing.T) {
	type report = wire.BrickReport
	type codes = [3]api.HealthCode
	var (
		up       = sight{BrickReport: report{Provisioned: true, Online: true, Uptime: time.Hour}}
		fresh    = sight{BrickReport: report{Provisioned: true, Online: true}}
		blamingC = sight{BrickReport: report{Provisioned: true, Online: true, Uptime: time.Hour, HealBacklog: 7, Blames: []string{"c"}}}
		made     = sight{BrickReport: report{Provisioned: true}}
		lost     = sight{BrickReport: report{Provisioned: true, StorageLost: true}}
		away     = sight{report{Provisioned: true}, transaction.ErrOffline}
		deferred = sight{err: transaction.ErrOffline}
	)
	for name, test := range map[string]struct {
		state  state.VolumeState
		sights [3]sight
		stage  state.Stage
		want   codes
	}{
		"all online":          {state.Started, [3]sight{up, up, up}, "", codes{}},
		"only the blamed one": {state.Started, [3]sight{blamingC, up, up}, "", codes{2: api.ReasonHealPending}},
		"down before behind":  {state.Started, [3]sight{blamingC, up, deferred}, "", codes{2: api.ReasonBrickDeferred}},
		"just back":           {state.Started, [3]sight{up, fresh, up}, "", codes{1: api.ReasonBrickRejoining}},
		"being filled":        {state.Started, [3]sight{up, up, up}, state.Filling, codes{2: api.ReasonBrickRebuilding}},
		"each kind of down":   {state.Started, [3]sight{away, made, lost}, "", codes{api.ReasonPeerOffline, api.ReasonBrickOffline, api.ReasonStorageLost}},
		"stopped":             {state.Stopped, [3]sight{made, made, away}, "", codes{2: api.ReasonPeerOffline}},
	} {
		t.Run(name, func(t *testing.T) {
			snap, v, answers := observed(Shape{Kind: state.Replicate, Width: 3}, test.sights)
			slots := v.Subvols[0].Slots
			v.State, slots[2].Name, slots[2].Stage = test.state, "c", test.stage
			got := brickReasons(snap, v, answers)
			require.Equal(t, test.want, codes{got[slots[0].ID], got[slots[1].ID], got[slots[2].ID]})
		})
	}
}
