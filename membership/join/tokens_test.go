package join

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestAJoinTokenAdmitsOneMachineUntilItExpires(t *testing.T) {
	now := time.Now()
	applicant := func(name string) greeting {
		return greeting{PeerID: uuid.New(), PoolID: uuid.New(), Format: state.Format, Presence: state.Presence{Name: name}}
	}
	b, other := applicant("b"), applicant("other")
	c := store.NewChange(store.NewSnapshot(
		state.Pool{ID: uuid.New(), Format: state.Format},
		state.JoinToken{ID: "one", Expires: now, Zone: "east"}, state.JoinToken{ID: "two", Expires: now},
	))
	require.ErrorContains(t, redeem(c, "none", b, 0, now), "revoked")
	require.ErrorContains(t, redeem(c, "one", b, 0, now.Add(time.Second)), "expired at")

	require.NoError(t, redeem(c, "one", b, 0, now))
	first, _ := c.Peer(b.PeerID)
	require.True(t, first.Joining)
	require.Equal(t, "east", first.Zone)
	require.ErrorContains(t, redeem(c, "one", other, 0, now), "another machine has used it")

	require.NoError(t, redeem(c, "one", b, 0, now), "its bearer crashed, and comes again")
	again, _ := c.Peer(b.PeerID)
	require.Equal(t, first, again)
	dropPeer(c, again, now)
	require.NoError(t, redeem(c, "one", b, 0, now), "it comes after the pool gave up waiting")

	joined, _ := c.Peer(b.PeerID)
	joined.Joining = false
	c.Put(joined)
	clone := b
	clone.Name = "clone"
	require.ErrorContains(t, redeem(store.NewChange(c.Snapshot), "two", clone, 0, now), "copy of the state directory of b")

	dropPeer(c, joined, now)
	require.ErrorIs(t, redeem(c, "one", b, 0, now), errTokenRefused, "a removed peer's token does not bring it back")
}
