// Package spell reads words as people type them: what a mistyped name was meant
// to be, and the many ways to say yes or no.
package spell

import (
	"fmt"
	"slices"
	"strings"
)

// longest bounds the work that a name from a request can cause.
const longest = 100

// Hint ends a sentence about an unknown name: with a question that offers the
// nearest known one, or with otherwise if none is near.
func Hint(name string, known []string, otherwise string) string {
	if len(name) > longest {
		return otherwise
	}
	best, least := "", len(name)/3+1
	for _, candidate := range slices.Sorted(slices.Values(known)) {
		d := distance(name, candidate)
		// A wrong or missing prefix counts as a small slip, however long it is.
		if stem(name) == stem(candidate) {
			d = min(d, 3)
		}
		if d < least {
			best, least = candidate, d
		}
	}
	if best == "" {
		return otherwise
	}
	return fmt.Sprintf("; did you mean %q?", best)
}

func stem(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

// distance is Levenshtein's, over bytes.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
