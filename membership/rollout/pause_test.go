package rollout

import (
	"context"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/membership/lifetime"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store/storetest"
)

func TestAPauseDuringADaemonsChecksHoldsItsRestartAndIsNotCountedAsSilence(t *testing.T) {
	self, run := uuid.New(), uuid.New()
	records := storetest.Start(t,
		state.Peer{ID: self, Presence: state.Presence{Name: "a"}},
		state.Rollout{ID: uuid.New(), Current: self, Run: run, Since: time.Now().Add(-time.Hour)},
	).Store(self)
	job := state.Job{ID: uuid.New(), Kind: state.JobRollout, Subject: records.Snapshot().Pool().ID, Paused: true}
	voters := &fakeVoters{examined: func() { storetest.Put(t, records, job) }}
	cfg := Config{
		Self: self, Run: run, External: true, Store: records, Voters: voters, Lifetime: lifetime.New(nil),
		Probes:       fakeProbes{self: {Reachable: true, Heartbeat: mesh.Heartbeat{Run: run}}},
		CheckRestart: func(context.Context) error { return nil },
	}
	restarter := NewRestarter(cfg)
	reconcile := func() string {
		_, err := restarter.reconcile(t.Context(), controller.Only{})
		require.NoError(t, err)
		_, message := NewCoordinator(cfg).Status(t.Context(), records.Snapshot(), false)
		return message
	}

	require.Contains(t, reconcile(), "the rollout is paused")
	require.NoError(t, cfg.Lifetime.Cause())
	require.Empty(t, restarter.Problem())

	job.Paused, voters.examined = false, nil
	storetest.Put(t, records, job)
	require.Equal(t, "restarting a (0 restarted)", reconcile())
	require.ErrorIs(t, cfg.Lifetime.Cause(), lifetime.ErrRestart)
}

func TestOnlyAPeerThatIsSilentOrHasNoQuorumIsSaidNotToHaveComeBack(t *testing.T) {
	self, run := uuid.New(), uuid.New()
	records := storetest.Start(t,
		state.Peer{ID: self, Presence: state.Presence{Name: "a"}},
		state.Rollout{ID: uuid.New(), Current: self, Run: run, Since: time.Now().Add(-time.Hour)},
	).Store(self)
	for name, c := range map[string]struct {
		seen mesh.PeerStatus
		want State
	}{
		"still checking": {mesh.PeerStatus{Reachable: true, Heartbeat: mesh.Heartbeat{Run: run, Quorate: true}}, Running},
		"back":           {mesh.PeerStatus{Reachable: true, Heartbeat: mesh.Heartbeat{Run: uuid.New(), Quorate: true}}, Running},
		"no quorum":      {mesh.PeerStatus{Reachable: true, Heartbeat: mesh.Heartbeat{Run: run}}, Blocked},
		"silent":         {mesh.PeerStatus{Heartbeat: mesh.Heartbeat{Run: run, Quorate: true}}, Blocked},
	} {
		got, _ := NewCoordinator(Config{Probes: fakeProbes{self: c.seen}}).Status(t.Context(), records.Snapshot(), false)
		require.Equal(t, c.want, got, name)
	}
}
