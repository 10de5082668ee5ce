package health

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

// observation is one brick's record and report.
type observation struct {
	wire.BrickReport
	err error
}

// shape is that of a subvolume of three bricks.
type shape struct {
	kind       state.SubvolKind
	redundancy int
	arbiter    bool
}

// observed returns a volume of one subvolume whose bricks are on a, b and c.
func observed(s shape, observations [3]observation) (*store.Snapshot, state.Volume, transaction.Answers) {
	sv := state.Subvol{Name: "sv", Kind: s.kind, Redundancy: s.redundancy, Slots: []state.Slot{{}, {}, {Arbiter: s.arbiter}}}
	answers := transaction.Answers{}
	var records []any
	for n, name := range []string{"a", "b", "c"} {
		peer := state.Peer{ID: uuid.New(), Presence: state.Presence{Name: name}}
		ref := state.BrickRef{ID: uuid.New(), PeerID: peer.ID}
		sv.Slots[n].BrickRef = ref
		records = append(records, peer, state.Brick{BrickRef: ref, Provisioned: observations[n].Provisioned})
		answer := transaction.Answer{Err: observations[n].err}
		if answer.Err == nil {
			answer.Bricks = map[uuid.UUID]wire.BrickReport{ref.ID: observations[n].BrickReport}
		}
		answers[ref.PeerID] = answer
	}
	return store.NewSnapshot(records...), state.Volume{Subvols: []state.Subvol{sv}}, answers
}

func TestHealth(t *testing.T) {
	type report = wire.BrickReport
	type codes = []api.HealthCode
	var (
		up      = observation{BrickReport: report{Provisioned: true, Online: true}}
		made    = observation{BrickReport: report{Provisioned: true}}
		blaming = observation{BrickReport: report{Provisioned: true, Online: true, HealBacklog: 7}}
		torn    = observation{BrickReport: report{
			Provisioned: true, Online: true, HealBacklog: 1, Unhealable: wire.Unhealable{Count: 1, Files: []wire.File{{Path: []byte("/log")}}},
		}}
		restless = observation{BrickReport: report{Provisioned: true, Online: true, HealBacklog: 1, Changing: []byte("/spool")}}
		crashed  = observation{BrickReport: report{Provisioned: true, Error: "no port"}}
		lost     = observation{BrickReport: report{Provisioned: true, StorageLost: true}}
		failing  = observation{BrickReport: report{Error: "disk on fire"}}
		away     = observation{report{Provisioned: true}, transaction.ErrOffline}
		hung     = observation{report{Provisioned: true}, transaction.ErrNoAnswer}
		deferred = observation{err: transaction.ErrOffline}
	)
	for name, test := range map[string]struct {
		state        state.VolumeState
		observations [3]observation
		status       api.HealthStatus
		codes        codes
		says         string
	}{
		"all online": {state.Started, [3]observation{up, up, up}, api.HealthHealthy, nil, ""},
		"a backlog":  {state.Started, [3]observation{blaming, up, up}, api.HealthHealing, codes{api.ReasonHealPending}, "at least 7"},
		"a deferred brick": {
			state.Started, [3]observation{blaming, up, deferred}, api.HealthDegraded, codes{api.ReasonBrickDeferred, api.ReasonHealPending},
			"made when c is back",
		},
		"a torn file": {state.Started, [3]observation{up, torn, up}, api.HealthDegraded, codes{api.ReasonUnhealable}, `"/log"`},
		"a busy directory": {
			state.Started, [3]observation{up, restless, up}, api.HealthHealing, codes{api.ReasonHealPending}, `"/spool" is being changed`,
		},
		"a hung peer": {state.Started, [3]observation{up, hung, up}, api.HealthDegraded, codes{api.ReasonPeerOffline}, "b did not answer"},
		"a dead brick": {
			state.Started, [3]observation{up, up, crashed}, api.HealthDegraded, codes{api.ReasonBrickOffline}, "on c is not running (no port)",
		},
		"two down": {
			state.Started, [3]observation{up, away, made}, api.HealthUnavailable,
			codes{api.ReasonQuorumLost, api.ReasonPeerOffline, api.ReasonBrickOffline}, "has 1 of its 3 bricks and needs 2",
		},
		"stopped":          {state.Stopped, [3]observation{made, made, made}, api.HealthHealthy, nil, ""},
		"stopped, one off": {state.Stopped, [3]observation{away, made, made}, api.HealthDegraded, codes{api.ReasonPeerOffline}, "a is offline"},
		"storage lost": {
			state.Stopped, [3]observation{made, lost, made}, api.HealthDegraded, codes{api.ReasonStorageLost}, "on b has lost its storage",
		},
		"cannot be made": {
			state.Created, [3]observation{made, made, failing}, api.HealthDegraded, codes{api.ReasonBrickDeferred}, "disk on fire",
		},
	} {
		t.Run(name, func(t *testing.T) {
			snap, v, answers := observed(shape{kind: state.Replicate}, test.observations)
			v.State = test.state
			got := Of(snap, v, answers)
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
