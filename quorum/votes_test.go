package quorum

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHalfIsNoMajority(t *testing.T) {
	for n := range 9 {
		for members := range n + 1 {
			assert.Equal(t, 2*members > n, Majority(members, n), "%d of %d", members, n)
		}
	}
}

func TestValuesAreAgreedOnceKAreAlike(t *testing.T) {
	for _, c := range []struct {
		values string
		k      int
		want   string
	}{
		{"", 1, ""},
		{"a", 1, "a"},
		{"a b c", 2, ""},
		{"a b b", 2, "b"},
		{"a b b", 3, ""},
		{"a b b b a", 2, "a"},
	} {
		got, ok := Agreed(strings.Fields(c.values), c.k)
		assert.Equal(t, c.want, got, c)
		assert.Equal(t, c.want != "", ok, c)
	}
}

func TestAValueThatIsNotLikeItselfHasNoVote(t *testing.T) {
	positive := func(a, b int) bool { return a == b && b > 0 }
	got, ok := AgreedFunc([]int{0, 0, 0, 7, 7}, 2, positive)
	assert.True(t, ok)
	assert.Equal(t, 7, got)
}

func TestOneDifferenceEndsUnanimity(t *testing.T) {
	assert.True(t, Unanimous([]int{}))
	assert.True(t, Unanimous([]int{1, 1}))
	assert.False(t, Unanimous([]int{1, 1, 2}))
}

func TestOfValuesThatAreEquallyCommonTheFirstWins(t *testing.T) {
	value, votes := Commonest([]string{"x", "a", "B", "b", "A"}, strings.EqualFold)
	assert.Equal(t, "a", value)
	assert.Equal(t, 2, votes)
	_, votes = Commonest(nil, strings.EqualFold)
	assert.Zero(t, votes)
}
