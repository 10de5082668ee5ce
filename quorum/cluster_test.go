package quorum

import "testing"

func TestDesiredVotersRisesAtTheThirdPeerAndNeverFalls(t *testing.T) {
	for _, tc := range []struct {
		current     int
		chosen      bool
		peers, want int
	}{
		{1, false, 1, 1}, {1, false, 2, 1}, {1, false, 3, 3}, {1, false, 9, 3},
		{3, false, 2, 3}, {5, false, 3, 5}, {1, true, 9, 1}, {5, true, 2, 5},
	} {
		if got := DesiredVoters(tc.current, tc.chosen, tc.peers); got != tc.want {
			t.Errorf("%+v: got %d", tc, got)
		}
	}
}

func TestOnlyOneThreeOrFiveVotersAreValid(t *testing.T) {
	for n, want := range map[int]bool{-1: false, 0: false, 1: true, 2: false, 3: true, 4: false, 5: true, 7: false} {
		equal(t, ValidVoters(n), want)
	}
}
