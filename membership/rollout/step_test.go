package rollout

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestPeersThatAnswerRestartFirstAndTheLeaderLast(t *testing.T) {
	leader, b, c, removed := uuid.UUID{1}, uuid.UUID{2}, uuid.UUID{3}, uuid.UUID{4}
	snap, now := store.NewSnapshot(state.Peer{ID: b, Presence: state.Presence{Name: "b"}}), time.Unix(1000, 0)
	prompt := mesh.PeerStatus{Reachable: true, Prompt: true, Heartbeat: mesh.Heartbeat{Run: uuid.New()}}
	// b has just died.
	seen := map[uuid.UUID]mesh.PeerStatus{leader: prompt, b: {Reachable: true}, c: prompt}

	r, ok := nextPeer(snap, state.Rollout{Waiting: []uuid.UUID{leader, b, c, removed}}, leader, seen, now)
	require.True(t, ok)
	require.Equal(t, state.Rollout{Waiting: []uuid.UUID{leader, b, removed}, Current: c, Run: prompt.Run, Turn: now}, r)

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
