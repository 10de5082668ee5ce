package quorum

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestADrainedVoterGivesUpItsSeatOnlyToASuccessor(t *testing.T) {
	seat := func(id string) Seat { return Seat{ID: id, Verdict: Verdict{Status: Ready}, Healthy: true} }
	c := Cluster{Desired: 3, Answers: true, Seats: []Seat{seat("a"), seat("b"), seat("c")}}
	c.Seats[0].Leader, c.Seats[2].Draining = true, true
	next := func() [2]string { step := c.Next(); return [2]string{string(step.Verb), step.ID} }
	require.Equal(t, [2]string{string(Wait)}, next())

	c.Spares = []Spare{{ID: "d", Draining: true}}
	require.Equal(t, [2]string{string(Wait)}, next())
	c.Spares[0].Draining = false
	require.Equal(t, [2]string{string(AddLearner), "d"}, next())

	c.Spares, c.Seats = nil, append(c.Seats, seat("d"))
	c.Seats[3].Learner = true
	require.Equal(t, [2]string{string(Promote), "d"}, next())
	c.Seats[3].Learner = false
	require.Equal(t, [2]string{string(Remove), "c"}, next())

	c.Spares, c.Seats = []Spare{{ID: "c", Draining: true}}, c.Seats[:2]
	require.Equal(t, [2]string{string(AddLearner), "c"}, next(), "a drained peer is better than a missing voter")
}
