package quorum

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// group has one member a letter, named a, b, c and so on: u is up, b is up
// and behind, and d is down.
func group(atLeast int, states string) Group {
	g := Group{Rule: Rule{AtLeast: atLeast}}
	for i, s := range states {
		g.Members = append(g.Members, Member{ID: string(rune('a' + i)), Up: s != 'd', Behind: s == 'b'})
	}
	return g
}

func TestRuleNeedsAMajorityAndItsMinimum(t *testing.T) {
	for _, tc := range []struct{ atLeast, n, want int }{
		{0, 1, 1}, {0, 2, 2}, {0, 3, 2}, {0, 4, 3}, {0, 5, 3}, {0, 6, 4},
		{2, 3, 2}, {4, 6, 4}, {8, 11, 8}, {2, 4, 3}, {3, 3, 3},
	} {
		if got := (Rule{AtLeast: tc.atLeast}).Needed(tc.n); got != tc.want {
			t.Errorf("%+v: got %d", tc, got)
		}
	}
}

func TestGroupHealthAndTolerance(t *testing.T) {
	for _, tc := range []struct {
		atLeast   int
		states    string
		health    Health
		tolerance int
	}{
		{0, "", Unavailable, 0},
		{0, "u", Healthy, 0},
		{0, "uu", Healthy, 0},
		{0, "ud", Unavailable, 0},
		{0, "uuu", Healthy, 1},
		{0, "uub", Healing, 1},
		{0, "uud", Degraded, 0},
		{0, "ubd", Degraded, 0},
		{0, "udd", Unavailable, 0},
		{0, "uudd", Unavailable, 0},
		{0, "uuuuu", Healthy, 2},
		{0, "uuuud", Degraded, 1},
		{4, "uuuud", Degraded, 0},
		{4, "uuudd", Unavailable, 0},
	} {
		t.Run(tc.states, func(t *testing.T) {
			g := group(tc.atLeast, tc.states)
			equal(t, g.Health(), tc.health)
			equal(t, g.Quorate(), tc.health != Unavailable)
			equal(t, g.Tolerance(), tc.tolerance)
		})
	}
}

func TestGroupLetsMembersStopWhileEnoughWholeOnesStay(t *testing.T) {
	for _, tc := range []struct {
		atLeast int
		states  string
		stop    []string
		want    bool
	}{
		{0, "uuu", []string{"a"}, true},
		{0, "uuu", []string{"a", "b"}, false},
		{0, "uud", []string{"a"}, false},
		{0, "uud", []string{"c"}, true},
		{0, "uub", []string{"a"}, false},
		{0, "uub", []string{"c"}, true},
		{0, "udd", []string{"a"}, false},
		{0, "udd", []string{"b", "stranger"}, true},
		{0, "uuuuu", []string{"a", "b"}, true},
		{4, "uuuuu", []string{"a"}, true},
		{4, "uuuuu", []string{"a", "b"}, false},
	} {
		if got := group(tc.atLeast, tc.states).MayStop(tc.stop...); got != tc.want {
			t.Errorf("%+v: got %v", tc, got)
		}
	}
}

func TestAJoiningMemberDoesNotRaiseTheQuorum(t *testing.T) {
	g := Group{Members: []Member{{ID: "a", Up: true}, {ID: "b", Joining: true}, {ID: "c", Joining: true}}}
	equal(t, g.Health(), Degraded)
	equal(t, g.MayStop("a"), false)
}

func TestHalfAreEnoughOnlyWithTheFirstAndOnlyIfItBreaksTies(t *testing.T) {
	auto := Rule{FirstBreaksTie: true}
	for n := 1; n <= 8; n++ {
		for members := range n + 1 {
			assert.Equal(t, 2*members >= n, auto.Met(members, n, true), "%d of %d with the first", members, n)
			assert.Equal(t, 2*members >= n, members >= auto.Fewest(n), "%d of %d", members, n)
			assert.Equal(t, 2*members > n, auto.Met(members, n, false), "%d of %d without the first", members, n)
			assert.Equal(t, 2*members > n, Rule{}.Met(members, n, true), "%d of %d under a plain majority", members, n)
		}
	}
	assert.False(t, Rule{AtLeast: 3, FirstBreaksTie: true}.Met(2, 4, true))
}

func TestAGroupsFirstMemberBreaksATie(t *testing.T) {
	g := Group{Rule: Rule{FirstBreaksTie: true}, Members: []Member{{ID: "a", Up: true}, {ID: "b"}, {ID: "c", Up: true}, {ID: "d"}}}
	assert.True(t, g.Quorate())
	assert.Zero(t, g.Tolerance())
	assert.True(t, g.CouldActAlone("a", "d"))
	assert.False(t, g.CouldActAlone("b", "d"))
	assert.True(t, g.CouldActAlone("b", "c", "d"))
}
