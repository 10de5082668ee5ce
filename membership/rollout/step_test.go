package rollout

import (
	"context"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/store/storetest"
)

func TestPeersThatAnswerRestartFirstAndTheLeaderLast(t *testing.T) {
	leader, b, c, removed := uuid.UUID{1}, uuid.UUID{2}, uuid.UUID{3}, uuid.UUID{4}
	snap, now := store.NewSnapshot(state.Peer{ID: b, Presence: state.Presence{Name: "b"}}), time.Unix(1000, 0)
	prompt := mesh.PeerStatus{Reachable: true, Prompt: true, Heartbeat: mesh.Heartbeat{Run: uuid.New()}}
	// b has just died.
	seen := map[uuid.UUID]mesh.PeerStatus{leader: prompt, b: {Reachable: true}, c: prompt}

	r, ok := nextPeer(snap, state.Rollout{Waiting: []uuid.UUID{leader, b, c, removed}}, leader, seen, now)
	require.True(t, ok)
	require.Equal(t, state.Rollout{Waiting: []uuid.UUID{leader, b, removed}, Current: c, Run: prompt.Run, Since: now}, r)

	r.Current = uuid.Nil
	_, ok = nextPeer(snap, r, leader, seen, now)
	require.False(t, ok, "b may only be slow")

	seen[b] = mesh.PeerStatus{}
	r, _ = nextPeer(snap, r, leader, seen, now)
	require.Equal(t, leader, r.Current)

	r.Current = uuid.Nil
	r, _ = nextPeer(snap, r, leader, seen, now)
	require.True(t, r.Finished())
	require.Equal(t, []string{"b"}, r.Skipped)
}

// fakeProbes has fixed statuses.
type fakeProbes map[uuid.UUID]mesh.PeerStatus

func (p fakeProbes) Status(peer uuid.UUID) mesh.PeerStatus { return p[peer] }

func (p fakeProbes) Statuses() map[uuid.UUID]mesh.PeerStatus { return p }

// fakeVoters is a store that answers. It calls examined, if set, in Examine.
type fakeVoters struct {
	Voters
	examined func()
}

func (*fakeVoters) Cluster(*store.Snapshot, bool) quorum.Cluster {
	return quorum.Cluster{Answers: true}
}

func (v *fakeVoters) Examine(_ context.Context, snap *store.Snapshot, answers bool) quorum.Cluster {
	if v.examined != nil {
		v.examined()
	}
	return v.Cluster(snap, answers)
}

func TestAPausedRolloutCountsAPeerThatIsBackAndNamesNoOther(t *testing.T) {
	self, current, next, newRun := uuid.New(), uuid.New(), uuid.New(), uuid.New()
	records := storetest.Start(t,
		state.Peer{ID: current}, state.Peer{ID: next}, state.Lease{PeerID: current, Run: newRun},
		state.Rollout{ID: uuid.New(), Current: current, Run: uuid.New(), Waiting: []uuid.UUID{next}},
	).Store(self)
	back := mesh.PeerStatus{Reachable: true, Prompt: true, Heartbeat: mesh.Heartbeat{Run: newRun, Quorate: true}}
	voters := &fakeVoters{}
	co := NewCoordinator(Config{Self: self, External: true, Store: records, Probes: fakeProbes{current: back, next: back}, Voters: voters})

	job := state.Job{ID: uuid.New(), Kind: state.JobRollout, Subject: records.Snapshot().Pool().ID}
	setPaused := func(paused bool) {
		job.Paused = paused
		storetest.Put(t, records, job)
	}
	step := func() (acted bool, after state.Rollout) {
		acted, err := co.Step(t.Context())
		require.NoError(t, err)
		after, _ = records.Snapshot().Rollout()
		return acted, after
	}

	setPaused(true)
	_, finished := step()
	require.Equal(t, state.Rollout{ID: finished.ID, Waiting: []uuid.UUID{next}, Done: 1}, finished)
	acted, r := step()
	require.False(t, acted)
	require.Equal(t, finished, r)

	setPaused(false)
	voters.examined = func() { setPaused(true) }
	_, r = step()
	require.Equal(t, finished, r, "it was paused while the voters were examined")

	setPaused(false)
	voters.examined = nil
	_, r = step()
	require.Equal(t, next, r.Current)
}
