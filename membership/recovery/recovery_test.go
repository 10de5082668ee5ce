package recovery

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/membership/backup"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestANewGenerationOutranksAllThatAreKnownWhateverTheClock(t *testing.T) {
	r := Recovery{manifest: backup.Manifest{Generation: 5}}
	require.EqualValues(t, 6, r.nextGeneration(time.Time{}))
	r.id.Generation = 7
	require.EqualValues(t, 8, r.nextGeneration(time.UnixMilli(3)))
	r.others = map[uuid.UUID]mesh.Heartbeat{uuid.New(): {Generation: 9}}
	require.EqualValues(t, 10, r.nextGeneration(time.UnixMilli(3)))
	require.EqualValues(t, 1000, r.nextGeneration(time.UnixMilli(1000)))
}

func TestAnyPeerThatHasQuorumStopsARecovery(t *testing.T) {
	check := func(beat mesh.Heartbeat) error {
		r := Recovery{known: store.NewSnapshot(), others: map[uuid.UUID]mesh.Heartbeat{uuid.New(): beat}}
		return r.checkQuorumIsLost()
	}
	require.ErrorContains(t, check(mesh.Heartbeat{Quorate: true, Member: mesh.Member{Phase: mesh.Running, Leader: 1}}), "still has quorum")
	require.ErrorContains(t, check(mesh.Heartbeat{Quorate: true}), "still has quorum", "a peer that is no voter")
	require.NoError(t, check(mesh.Heartbeat{Quorate: true, Member: mesh.Member{Phase: mesh.Running}}), "a voter that has just lost its leader")
	require.NoError(t, check(mesh.Heartbeat{CutOff: true}))
}

func TestAMachineFindsItselfAmongABackupsPeers(t *testing.T) {
	peer := func(name string) state.Peer {
		return state.Peer{ID: uuid.New(), Admission: uuid.New(), Presence: state.Presence{Name: name}}
	}
	one, twin := peer("one"), peer("twin")
	restore := func(request Request) (uuid.UUID, error) {
		request.StateDir = t.TempDir()
		r := Recovery{request: request, manifest: backup.Manifest{PoolID: uuid.New(), Peers: []state.Peer{one, twin, peer("twin")}}}
		err := r.restoreIdentity()
		return r.id.PeerID, err
	}
	for request, want := range map[Request]uuid.UUID{
		{Hostname: "ONE"}:                         one.ID,
		{Hostname: "new", Peer: "one"}:            one.ID,
		{Hostname: "one", Peer: twin.ID.String()}: twin.ID,
	} {
		got, err := restore(request)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	for _, request := range []Request{{Hostname: "twin"}, {Peer: "none"}, {Hostname: "new", Rejoin: true}} {
		_, err := restore(request)
		require.ErrorContains(t, err, "say with --peer")
	}
	fresh, err := restore(Request{Hostname: "new"})
	require.NoError(t, err)
	require.NotContains(t, []uuid.UUID{uuid.Nil, one.ID, twin.ID}, fresh)
}

func TestOnlyALateAnswerOfItsOwnWithdrawsAPeersReportOfQuorum(t *testing.T) {
	reporter := uuid.New()
	type beats = map[uuid.UUID]mesh.Heartbeat
	quorate := func(leader uint64) beats {
		return beats{reporter: {Quorate: true, Member: mesh.Member{Phase: mesh.Running, Leader: leader}}}
	}
	for name, c := range map[string]struct {
		early, late beats
		refused     bool
	}{
		"its voters had died":            {quorate(1), beats{reporter: {}}, false},
		"it reaches voters that we lack": {quorate(1), quorate(1), true},
		"a probe of it is lost":          {beats{}, beats{}, true},
		"its voters elect a new leader":  {quorate(0), quorate(2), true},
	} {
		synctest.Test(t, func(t *testing.T) {
			r, began := Recovery{known: store.NewSnapshot(), others: quorate(1)}, time.Now()
			require.NoError(t, r.awaitFreshReports(t.Context(), func(context.Context) error {
				r.others = c.late
				if time.Since(began) < store.QuorateLag {
					r.others = c.early
				}
				return nil
			}))
			assert.Equal(t, c.refused, r.checkQuorumIsLost() != nil, name)
		})
	}
}
