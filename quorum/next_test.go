package quorum

import "testing"

func TestHealthyStoreOfTheRightSizeIsLeftAlone(t *testing.T) {
	tell(t, []story{
		{1, "a", ""},
		{1, "a b:spare c:spare", ""},
		{3, "a b c d:spare", ""},
		{5, "a b c d e f:spare", ""},
	})
}

func TestFailedVoterIsReplacedOnlyAfterItsGrace(t *testing.T) {
	tell(t, []story{
		{3, "a b c:frozen d:spare", ""},
		{3, "a b c:silent d:spare", ""},
		{3, "a b c:refused d:spare", ""},
		{3, "a b c:returned d:spare", ""},
		{3, "a b c:dead d:spare", "remove c, add learner d, promote d"},
		{5, "a b c d e:dead f:spare", "remove e, add learner f, promote f"},
	})
}

func TestLostQuorumWaitsForAnOperator(t *testing.T) {
	for peers, want := range map[string]Verb{
		"a b:silent c:silent d:spare":         Wait,
		"a b:dead c:refused d:spare":          Wait,
		"a b:frozen c:dead,leaving d:vacated": Wait,
		"a b:returned c:dead":                 Wait,
		"a b c d:spare":                       Wait,
		"a b:dead c:dead d:spare":             AwaitRecovery,
		"a b:dead c:wiped d:learner":          AwaitRecovery,
		"a b:dead":                            AwaitRecovery,
		"a b c:dead d:dead e:dead":            AwaitRecovery,
	} {
		t.Run(peers, func(t *testing.T) {
			c := mute(5, peers)
			equal(t, c.Next().Verb, want)
			if want == AwaitRecovery {
				holds(t, c.Ready(), "Ready", False, "QuorumLost", "glusterd2 recover")
			}
		})
	}
}

func TestStoreGrowsThroughLearners(t *testing.T) {
	tell(t, []story{
		{3, "a b:spare c:spare", "add learner b, add learner c, promote b, promote c"},
		{5, "a b c d:spare e:spare f:spare", "add learner d, promote d, add learner e, promote e"},
		{5, "a b c:frozen d:spare", ""},
		{5, "a b c:frozen d:learner", ""},
	})
}

func TestStoreShrinksOneFollowerAtATime(t *testing.T) {
	tell(t, []story{
		{3, "a b c d e", "remove e, remove d"},
		{3, "e a b c d", "remove d, remove c"},
		{1, "c a b", "remove b, remove a"},
		{1, "a b c:frozen", ""},
		{3, "a b c d e:refused", ""},
		{3, "a b:dead c d e", "remove b, remove e"},
	})
}

func TestSuperfluousRecordsAndMembersAreDropped(t *testing.T) {
	tell(t, []story{
		{3, "a b c d:vacated e:vacated", "drop record d, drop record e"},
		{3, "a b c d:stray", "remove d"},
		{3, "a b c:stray,frozen", "remove c"},
		{3, "a b c d:stray,starting", "remove d"},
		{3, "a b c d:learner", "remove d"},
		{3, "a b:frozen c d:stray", ""},
	})
}

func TestDeadVoterGoesBeforeItsSuccessorJoins(t *testing.T) {
	tell(t, []story{
		{3, "a b c:dead d:spare", "remove c, add learner d, promote d"},
		{3, "a b c:dead d:learner", "remove c, promote d"},
		{3, "a b c:frozen,leaving d:spare", "remove c, add learner d, promote d"},
		{5, "a b c:dead d:spare", "remove c, add learner d, promote d"},
	})
}

func TestHealthyVoterGoesAfterItsSuccessorVotes(t *testing.T) {
	tell(t, []story{
		{3, "a b c:leaving d:spare", "add learner d, promote d, remove c"},
		{3, "a:leaving b c d:spare", "add learner d, promote d, hand over b, remove a"},
		{3, "a b:frozen c:leaving d:spare", ""},
		{3, "a b:dead c:leaving d:spare", "remove b, add learner d, promote d, remove c"},
	})
}

func TestTwoDeadOfFiveAreReplacedAsFarAsSparesGo(t *testing.T) {
	tell(t, []story{
		{5, "a b c d:dead e:dead f:spare", "remove d, add learner f, promote f"},
		{5, "a b c d:dead e:dead f:spare g:spare", "remove d, remove e, add learner f, promote f, add learner g, promote g"},
	})
}

func TestDeadVoterKeepsItsSeatWithoutASpare(t *testing.T) {
	tell(t, []story{
		{3, "a b c:dead", ""},
		{5, "a b c d:dead e:dead", ""},
		{5, "a b c d:dead e:spare", "add learner e, promote e"},
		{3, "a b c:dead d:learner,refused", "remove d"},
	})
}

func TestSoleVoterHandsOverBeforeItLeaves(t *testing.T) {
	tell(t, []story{
		{1, "a:leaving", ""},
		{1, "a:leaving b:spare c:spare", "add learner b, promote b, hand over b, remove a"},
		{3, "a:leaving b:spare", "add learner b, promote b, hand over b, remove a"},
	})
}

func TestSoleVoterWaitsForTwoNewcomers(t *testing.T) {
	tell(t, []story{
		{3, "a b:spare", ""},
		{3, "a b:learner", ""},
		{3, "a b:learner c:learner,silent", "remove c"},
	})
}

func TestTwoVotersStayAfterARemoval(t *testing.T) {
	tell(t, []story{
		{3, "a b c:leaving", "remove c"},
		{3, "a b c:dead,leaving", "remove c"},
		{3, "a b c:spare", "add learner c, promote c"},
		{1, "a b", "remove b"},
		// The end is the same if the removal comes before the store has grown.
		{3, "a:leaving b:spare c:spare", "add learner b, promote b, add learner c, promote c, hand over b, remove a"},
	})
}

func TestVotersSpreadOverZones(t *testing.T) {
	tell(t, []story{
		{3, "a:@x b:spare,@x c:spare,@y d:spare,@y e:spare,@z", "add learner c, add learner e, promote c, promote e"},
		{3, "a:@x b:@y c:@z,leaving d:spare,@x e:spare,@z", "add learner e, promote e, remove c"},
		{3, "a:@x b:@x c:@y d:@y e:@z", "remove d, remove b"},
	})
}

func TestPeerWithoutAZoneIsAZoneOfItsOwn(t *testing.T) {
	tell(t, []story{
		{3, "a:@x b c:spare,@x d:spare", "add learner d, promote d"},
		{3, "a:@x b:@x c d e", "remove b, remove e"},
	})
}

func TestVoterThatLostItsDataRejoinsAsALearner(t *testing.T) {
	tell(t, []story{
		{3, "a b c:wiped", "remove c, add learner c, promote c"},
		{3, "a b c:learner,wiped", "remove c, add learner c, promote c"},
	})
}

func TestLearnerThatFailsMakesWayForTheNext(t *testing.T) {
	tell(t, []story{
		{3, "a b c:learner,silent d:spare", "remove c, add learner d, promote d"},
		{3, "a b c:learner,leaving d:spare", "remove c, add learner d, promote d"},
	})
}

func TestSurplusLearnerIsTheOneThatHasNotStarted(t *testing.T) {
	tell(t, []story{
		{3, "a b c:starting d:learner", "remove c, promote d"},
		{3, "a b c:learner d:starting", "remove d, promote c"},
	})
}

func TestMovedMemberGetsItsNewAddress(t *testing.T) {
	tell(t, []story{
		{3, "a b c:moved,dead", "update address c"},
		{3, "a b c:moved,dead,leaving", "remove c"},
	})
}

func TestLeaderIsNotRemovedWhenItsOwnProbeFails(t *testing.T) {
	tell(t, []story{
		{3, "a:frozen,leaving b c", ""},
		{3, "a:dead b c d:spare", ""},
		{5, "a:dead b c d e f:learner", ""},
	})
}

func TestNothingChangesWhileProbesFindNoMajority(t *testing.T) {
	tell(t, []story{{3, "a b:frozen c:dead,leaving d:learner", ""}})
}
