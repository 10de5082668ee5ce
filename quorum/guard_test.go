package quorum

import "testing"

func TestPlannedRestartsNeedFaultTolerance(t *testing.T) {
	for _, tc := range []struct {
		c         Cluster
		tolerance int
		want      string
	}{
		{cluster(3, "a b c"), 1, ""},
		{cluster(3, "a b c d"), 1, ""},
		{cluster(5, "a b c d e"), 2, ""},
		{cluster(5, "a b c d e:dead"), 1, ""},
		{cluster(1, "a"), 0, ""},
		{cluster(3, "a"), 0, "no fault tolerance"},
		{cluster(1, "a b"), 0, "no fault tolerance"},
		{cluster(3, "a b c:learner"), 0, "2 of 2 voters are healthy"},
		{cluster(3, "a b c:frozen"), 0, "2 of 3 voters are healthy and 2 are needed"},
		{mute(3, "a b c"), 0, "no quorum"},
		{mute(1, "a"), 0, "no quorum"},
	} {
		refusal(t, tc.c.MayDisrupt(), tc.want)
		equal(t, tc.c.Tolerance(), tc.tolerance)
	}
}

func TestPeerMayStopIfQuorumStays(t *testing.T) {
	for _, tc := range []struct {
		c        Cluster
		id, want string
	}{
		{cluster(3, "a b c"), "a", ""},
		{cluster(3, "a b c:frozen"), "a", "1 of 3 voters would be left and 2 are needed"},
		{cluster(3, "a b c:frozen"), "c", ""},
		{cluster(3, "a b c:learner"), "b", "would lose quorum"},
		{cluster(3, "a b c:learner"), "c", ""},
		{cluster(1, "a b:spare"), "a", "would lose quorum"},
		{cluster(1, "a b:spare"), "b", ""},
		{mute(3, "a b c"), "a", "no quorum"},
	} {
		refusal(t, tc.c.MayStop(tc.id), tc.want)
	}
}

func TestHealthyVoterMayNotLeaveADegradedStore(t *testing.T) {
	for _, tc := range []struct{ peers, id, want string }{
		{"a b c", "b", ""},
		{"a b c d:learner,dead", "b", ""},
		{"a b c:frozen", "b", "only 2 of 3"},
		{"a b c d e:dead", "b", "only 4 of 5"},
		{"a b c:frozen", "c", ""},
		{"a b c:dead d:learner", "d", ""},
		{"a b c:dead d:spare", "d", ""},
	} {
		refusal(t, cluster(3, tc.peers).MayRemove(tc.id), tc.want)
	}
}

func TestRepairsGoAheadWhileRestartsAreRefused(t *testing.T) {
	c := cluster(3, "a b:moved c:dead d:spare e:vacated")
	for _, want := range []Verb{DropRecord, UpdateAddress, Remove, AddLearner, Promote} {
		refusal(t, c.MayDisrupt(), "no fault tolerance")
		if want == Promote {
			c.Seats[2].Healthy = true
		}
		step := c.Next()
		equal(t, step.Verb, want)
		carryOut(&c, step)
	}
	refusal(t, c.MayDisrupt(), "")
}
