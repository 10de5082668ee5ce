package quorum

// Majority reports whether so many members are more than half of n.
func Majority(members, n int) bool { return members >= Rule{}.Needed(n) }

// Votes counts the values that equal one.
func Votes[T comparable](values []T, one T) int {
	return count(values, func(other T) bool { return other == one })
}

// Unanimous reports whether no two of the values differ.
func Unanimous[T comparable](values []T) bool {
	return len(values) == 0 || Votes(values, values[0]) == len(values)
}

// Agreed returns the first value of which k or more are alike. Leave out
// beforehand the values that may not count, such as that of a missing copy.
func Agreed[T comparable](values []T, k int) (value T, ok bool) {
	return AgreedFunc(values, k, func(a, b T) bool { return a == b })
}

// AgreedFunc is Agreed for values that are compared by a function. It returns the
// first a for which k or more values b, a itself among those tried, satisfy alike(a, b).
func AgreedFunc[T any](values []T, k int, alike func(a, b T) bool) (value T, ok bool) {
	for _, a := range values {
		if count(values, func(b T) bool { return alike(a, b) }) >= k {
			return a, true
		}
	}
	return value, false
}

// Commonest returns the value with the most votes, and of equals the first.
func Commonest[T any](values []T, alike func(a, b T) bool) (value T, votes int) {
	for _, a := range values {
		if n := count(values, func(b T) bool { return alike(a, b) }); n > votes {
			value, votes = a, n
		}
	}
	return value, votes
}
