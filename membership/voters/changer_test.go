package voters

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
)

func TestNoHealthyVoterIsRemovedWhileAnotherIsAboutToRestart(t *testing.T) {
	r := state.Rollout{Current: uuid.New(), Run: uuid.New()}
	c := quorum.Cluster{Seats: []quorum.Seat{{ID: r.Current.String(), Healthy: true}, {ID: "healthy", Healthy: true}, {ID: "failed"}}}
	remove := func(id string) quorum.Step { return quorum.Step{Verb: quorum.Remove, ID: id} }
	seen := func(run uuid.UUID, problem string) mesh.PeerStatus {
		return mesh.PeerStatus{Heartbeat: mesh.Heartbeat{Run: run, RestartProblem: problem}}
	}

	require.True(t, overlapsRestart(remove("healthy"), c, r, seen(r.Run, "")))
	require.False(t, overlapsRestart(remove("failed"), c, r, seen(r.Run, "")), "a repair is never held back")
	require.False(t, overlapsRestart(remove("healthy"), c, r, seen(r.Run, "bad settings")), "its restart is blocked")
	require.False(t, overlapsRestart(remove("healthy"), c, r, seen(uuid.New(), "")), "it has restarted")
	require.False(t, overlapsRestart(remove("healthy"), c, state.Rollout{}, mesh.PeerStatus{}))
}

func TestAVoterThatHeartbeatsShowAsReadyIsExaminedTwice(t *testing.T) {
	ready := quorum.Verdict{Status: quorum.Ready}
	c := quorum.Cluster{Desired: 3, Answers: true, Seats: []quorum.Seat{
		{ID: "a", Verdict: ready, Healthy: true, Leader: true}, {ID: "b", Verdict: ready, Healthy: true},
		{ID: "c", Verdict: ready, Leaving: true},
	}}
	assert.True(t, restsOnOneProbe(c))
	c.Seats[2].Status = quorum.NotReady
	assert.False(t, restsOnOneProbe(c))
}
