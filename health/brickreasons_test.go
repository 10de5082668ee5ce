package health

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
		up       = observation{BrickReport: report{Provisioned: true, Online: true, Uptime: time.Hour}}
		fresh    = observation{BrickReport: report{Provisioned: true, Online: true}}
		blamingC = observation{BrickReport: report{Provisioned: true, Online: true, Uptime: time.Hour, HealBacklog: 7, Blames: []string{"c"}}}
		made     = observation{BrickReport: report{Provisioned: true}}
		lost     = observation{BrickReport: report{Provisioned: true, StorageLost: true}}
		away     = observation{report{Provisioned: true}, transaction.ErrOffline}
		deferred = observation{err: transaction.ErrOffline}
	)
	for name, test := range map[string]struct {
		state        state.VolumeState
		observations [3]observation
		stage        state.Stage
		want         codes
	}{
		"all online":          {state.Started, [3]observation{up, up, up}, "", codes{}},
		"only the blamed one": {state.Started, [3]observation{blamingC, up, up}, "", codes{2: api.ReasonHealPending}},
		"down before behind":  {state.Started, [3]observation{blamingC, up, deferred}, "", codes{2: api.ReasonBrickDeferred}},
		"just back":           {state.Started, [3]observation{up, fresh, up}, "", codes{1: api.ReasonBrickRejoining}},
		"being filled":        {state.Started, [3]observation{up, up, up}, state.Filling, codes{2: api.ReasonBrickRebuilding}},
		"each kind of down": {
			state.Started, [3]observation{away, made, lost}, "", codes{api.ReasonPeerOffline, api.ReasonBrickOffline, api.ReasonStorageLost},
		},
		"stopped": {state.Stopped, [3]observation{made, made, away}, "", codes{2: api.ReasonPeerOffline}},
	} {
		t.Run(name, func(t *testing.T) {
			snap, v, answers := observed(shape{kind: state.Replicate}, test.observations)
			slots := v.Subvols[0].Slots
			v.State, slots[2].Name, slots[2].Stage = test.state, "c", test.stage
			got := BrickReasons(snap, v, answers)
			require.Equal(t, test.want, codes{got[slots[0].ID], got[slots[1].ID], got[slots[2].ID]})
		})
	}
}
