package volume

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// sight is one brick's record and report.
type sight struct {
	wire.BrickReport
	err error
}

// observed returns a volume of one subvolume whose bricks are on a, b and c.
func observed(s Shape, sights [3]sight) (*store.Snapshot, state.Volume, transaction.Answers) {
	sv, answers := s.Subvol(), transaction.Answers{}
	sv.Name = "sv"
	var records []any
	for n, site := range candidatesOf(0, 0, 0) {
		ref := state.BrickRef{ID: uuid.New(), PeerID: site.Peer.ID}
		sv.Slots[n].BrickRef = ref
		records = append(records, site.Peer, state.Brick{BrickRef: ref, Provisioned: sights[n].Provisioned})
		answer := transaction.Answer{Err: sights[n].err}
		if answer.Err == nil {
			answer.Bricks = map[uuid.UUID]wire.BrickReport{ref.ID: sights[n].BrickReport}
		}
		answers[ref.PeerID] = answer
	}
	return store.NewSnapshot(records...), state.Volume{Subvols: []state.Subvol{sv}}, answers
}

func TestHealth(t *testing.T) {
	type report = wire.BrickReport
	type codes = []api.HealthCode
	var (
		up       = sight{BrickReport: report{Provisioned: true, Online: true}}
		made     = sight{BrickReport: report{Provisioned: true}}
		blaming  = sight{BrickReport: report{Provisioned: true, Online: true, HealBacklog: 7}}
		torn     = sight{BrickReport: report{Provisioned: true, Online: true, HealBacklog: 1, Unhealable: wire.Unhealable{Count: 1, Files: []wire.File{{Path: []byte("/log")}}}}}
		restless = sight{BrickReport: report{Provisioned: true, Online: true, HealBacklog: 1, Changing: []byte("/spool")}}
		crashed  = sight{BrickReport: report{Provisioned: true, Error: "no port"}}
		lost     = sight{BrickReport: report{Provisioned: true, StorageLost: true}}
		failing  = sight{BrickReport: report{Error: "disk on fire"}}
		away     = sight{report{Provisioned: true}, transaction.ErrOffline}
		hung     = sight{report{Provisioned: true}, transaction.ErrNoAnswer}
		deferred = sight{err: transaction.ErrOffline}
	)
	for name, test := range map[string]struct {
		state  state.VolumeState
		sights [3]sight
		status api.HealthStatus
		codes  codes
		says   string
	}{
		"all online":       {state.Started, [3]sight{up, up, up}, api.HealthHealthy, nil, ""},
		"a backlog":        {state.Started, [3]sight{blaming, up, up}, api.HealthHealing, codes{api.ReasonHealPending}, "at least 7"},
		"a deferred brick": {state.Started, [3]sight{blaming, up, deferred}, api.HealthDegraded, codes{api.ReasonBrickDeferred, api.ReasonHealPending}, "made when c is back"},
		"a torn file":      {state.Started, [3]sight{up, torn, up}, api.HealthDegraded, codes{api.ReasonUnhealable}, `"/log"`},
		"a busy directory": {state.Started, [3]sight{up, restless, up}, api.HealthHealing, codes{api.ReasonHealPending}, `"/spool" is being changed`},
		"a hung peer":      {state.Started, [3]sight{up, hung, up}, api.HealthDegraded, codes{api.ReasonPeerOffline}, "b did not answer"},
		"a dead brick":     {state.Started, [3]sight{up, up, crashed}, api.HealthDegraded, codes{api.ReasonBrickOffline}, "on c is not running (no port)"},
		"two down":         {state.Started, [3]sight{up, away, made}, api.HealthUnavailable, codes{api.ReasonQuorumLost, api.ReasonPeerOffline, api.ReasonBrickOffline}, "has 1 of its 3 bricks and needs 2"},
		"stopped":          {state.Stopped, [3]sight{made, made, made}, api.HealthHealthy, nil, ""},
		"stopped, one off": {state.Stopped, [3]sight{away, made, made}, api.HealthDegraded, codes{api.ReasonPeerOffline}, "a is offline"},
		"storage lost":     {state.Stopped, [3]sight{made, lost, made}, api.HealthDegraded, codes{api.ReasonStorageLost}, "on b has lost its storage"},
		"cannot be made":   {state.Created, [3]sight{made, made, failing}, api.HealthDegraded, codes{api.ReasonBrickDeferred}, "disk on fire"},
	} {
		t.Run(name, func(t *testing.T) {
			snap, v, answers := observed(Shape{Kind: state.Replicate, Width: 3}, test.sights)
			v.State = test.state
			got := HealthOf(snap, v, answers)
			require.Equal(t, test.status, got.Status)
			require.NotNil(t, got.Reasons)
			var found codes
			text := ""
			for _, r := range got.Reasons {
				found, text = append(found, r.Code), text+r.Message
			}
			require.Equal(t, test.codes, found)
			require.Contains(t, text, test.says)
		})
	}
}

func TestAClientSeesTheFullestDataBrick(t *testing.T) {
	var sights [3]sight
	for n, free := range []uint64{80, 60, 5} {
		sights[n].BrickReport = wire.BrickReport{Online: true, Usage: wire.Usage{Capacity: 100, Used: 100 - free, Free: free}}
	}
	snap, v, answers := observed(Shape{Kind: state.Replicate, Width: 3, ArbiterSize: 1}, sights)
	require.Equal(t, api.Size{Capacity: 100, Used: 40, Free: 60}, clientSize(snap, v, answers))

	snap, v, answers = observed(Shape{Kind: state.Disperse, Width: 3, Redundancy: 1}, sights)
	v.Subvols = append(v.Subvols, v.Subvols...)
	require.Equal(t, api.Size{Capacity: 400, Used: 380, Free: 20}, clientSize(snap, v, answers))
}
