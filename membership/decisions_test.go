package membership

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestTheLinkPrefersAVoterWithALeaderThenItsOwnThenTheOneInUse(t *testing.T) {
	type seen = map[uuid.UUID]mesh.PeerStatus
	self, other, current := uuid.UUID{1}, uuid.UUID{2}, uuid.UUID{4}
	voter := func(leader uint64) mesh.PeerStatus {
		return mesh.PeerStatus{Prompt: true, Heartbeat: mesh.Heartbeat{Member: mesh.Member{Serving: true, Leader: leader}}}
	}
	led, unled, slow, learner := voter(1), voter(0), voter(1), voter(1)
	slow.Prompt, learner.Member.Learner = false, true
	for name, c := range map[string]struct {
		seen seen
		want uuid.UUID
	}{
		"its own":                   {seen{self: led, current: led, other: led}, self},
		"the one in use":            {seen{current: led, other: led}, current},
		"one that has a leader":     {seen{self: unled, current: unled, other: led}, other},
		"not one that is slow":      {seen{current: slow, other: unled}, other},
		"not a learner":             {seen{self: learner, other: led}, other},
		"its own if none is led":    {seen{self: unled, current: unled}, self},
		"no change if none answers": {seen{other: slow}, current},
	} {
		assert.Equal(t, c.want, chooseVoter(self, current, c.seen), name)
	}
}

func TestOnlyALoneGuestIsAdmittedAndOnlyOnce(t *testing.T) {
	pool, id := state.Pool{ID: uuid.New(), Format: state.Format}, uuid.New()
	wanted := state.Peer{ID: id, Admission: uuid.New(), Joining: true}
	invited, joined := state.Peer{ID: id, Admission: uuid.New(), Joining: true}, state.Peer{ID: id}
	lone, ours := func(*greeting) {}, func(g *greeting) { g.PoolID = pool.ID }
	for name, c := range map[string]struct {
		records   []any
		guest     func(*greeting)
		err       error
		admission uuid.UUID
	}{
		"a lone daemon":               {nil, lone, nil, wanted.Admission},
		"an invitation cut short":     {[]any{invited}, lone, nil, invited.Admission},
		"one that took its welcome":   {[]any{invited}, ours, nil, invited.Admission},
		"a peer":                      {[]any{joined}, ours, ErrAlreadyPeer, uuid.Nil},
		"a peer that left unrecorded": {[]any{joined}, lone, ErrAlreadyPeer, uuid.Nil},
		"one that is still leaving":   {nil, ours, errStillLeaving, uuid.Nil},
		"one with volumes":            {nil, func(g *greeting) { g.Refusal = "it has volumes" }, ErrNotLone, uuid.Nil},
		"an older format":             {nil, func(g *greeting) { g.Format-- }, ErrNotLone, uuid.Nil},
		"another etcd":                {nil, func(g *greeting) { g.Cluster = 7 }, ErrNotLone, uuid.Nil},
	} {
		guest := greeting{PeerID: id, PoolID: uuid.New(), Format: state.Format}
		c.guest(&guest)
		change := store.NewChange(store.NewSnapshot(append(c.records, pool)...))
		assert.ErrorIs(t, admit(change, guest, 0, wanted), c.err, name)
		after, _ := change.Peer(id)
		assert.Equal(t, c.admission, after.Admission, name)
		assert.True(t, c.err == nil || change.Empty(), name)
	}
}

func TestTurnsGoToPeersThatAnswerAndToTheStewardLast(t *testing.T) {
	steward, b, c, removed := uuid.UUID{1}, uuid.UUID{2}, uuid.UUID{3}, uuid.UUID{4}
	snap, now := store.NewSnapshot(state.Peer{ID: b, Presence: state.Presence{Name: "b"}}), time.Unix(1000, 0)
	prompt := mesh.PeerStatus{Reachable: true, Prompt: true, Heartbeat: mesh.Heartbeat{Run: uuid.New()}}
	// b has just died.
	seen := map[uuid.UUID]mesh.PeerStatus{steward: prompt, b: {Reachable: true}, c: prompt}

	r, ok := nextTurn(snap, state.Rollout{Waiting: []uuid.UUID{steward, b, c, removed}}, steward, seen, now)
	require.True(t, ok)
	require.Equal(t, state.Rollout{Waiting: []uuid.UUID{steward, b, removed}, Current: c, Run: prompt.Run, Turn: now}, r)

	r.Current = uuid.Nil
	_, ok = nextTurn(snap, r, steward, seen, now)
	require.False(t, ok, "b may only be slow")

	seen[b] = mesh.PeerStatus{}
	r, _ = nextTurn(snap, r, steward, seen, now)
	require.Equal(t, steward, r.Current)

	r.Current = uuid.Nil
	r, _ = nextTurn(snap, r, steward, seen, now)
	require.True(t, r.Finished())
	require.Equal(t, []string{"b"}, r.Skipped)
}

func TestADroppedPeerLeavesOnlyAbandonedBricksAndItsRevocation(t *testing.T) {
	for count, commits := range map[int]int{0: 1, dropBatch: 1, dropBatch + 1: 2} {
		peer, other := state.Peer{ID: uuid.New(), Admission: uuid.New(), Leaving: true}, uuid.New()
		dev := state.Device{ID: uuid.New(), PeerID: peer.ID}
		brick := func(owner uuid.UUID) state.Brick {
			return state.Brick{BrickRef: state.BrickRef{ID: uuid.New(), PeerID: owner}, DeviceID: dev.ID, RootDevice: "/srv", Claim: 9, Size: 8}
		}
		bystander := brick(other)
		records := []any{peer, dev, bystander, state.Device{PeerID: other}}
		for range count {
			records = append(records, brick(peer.ID), state.Removal{Brick: brick(peer.ID)})
		}
		snap := store.NewSnapshot(records...)
		for range commits {
			require.False(t, snap.Revoked(peer.Admission))
			c := store.NewChange(snap)
			dropPeer(c, peer, time.Now())
			snap = c.Snapshot
		}

		require.True(t, snap.Revoked(peer.Admission))
		require.Empty(t, snap.Peers())
		require.Empty(t, snap.RemovalsOf(peer.ID))
		require.Equal(t, []state.Device{{PeerID: other}}, snap.Devices())
		require.Equal(t, []state.Brick{bystander}, snap.BricksOf(other))
		require.Len(t, snap.BricksOf(peer.ID), count)
		for _, b := range snap.BricksOf(peer.ID) {
			require.Equal(t, state.Brick{BrickRef: b.BrickRef, Size: 8, Abandoned: true}, b)
		}
	}
}

func TestAVoterThatHeartbeatsShowAsReadyIsExaminedTwice(t *testing.T) {
	ready := quorum.Verdict{Status: quorum.Ready}
	c := quorum.Council{Desired: 3, Answers: true, Seats: []quorum.Seat{
		{ID: "a", Verdict: ready, Healthy: true, Leader: true}, {ID: "b", Verdict: ready, Healthy: true}, {ID: "c", Verdict: ready, Leaving: true},
	}}
	assert.True(t, restsOnOneProbe(c))
	c.Seats[2].Status = quorum.NotReady
	assert.False(t, restsOnOneProbe(c))
}

func TestTheLogNamesTheMissingVotersOnceForEachChange(t *testing.T) {
	log, hook := test.NewNullLogger()
	b := bulletin{log: log}
	c := quorum.Council{Seats: []quorum.Seat{{ID: "a", Healthy: true}, {ID: "b"}, {ID: "c"}}}
	b.post(c, false)
	b.post(c, true)
	b.post(c, true)
	require.Len(t, hook.Entries, 1)
	require.Contains(t, hook.LastEntry().Message, "waiting for b, c")

	c.Seats[1].Reason = quorum.ProcessNotReady
	b.post(c, true)
	require.Len(t, hook.Entries, 2)
	require.Equal(t, quorum.ProcessNotReady, hook.LastEntry().Data["reason"])
}
