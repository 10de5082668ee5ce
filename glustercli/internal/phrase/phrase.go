// Package phrase turns values into the words of a table's cell or of a sentence.
package phrase

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bricklayer-storage/bricklayer/internal/size"
)

// A line has room for this many names.
const namesShown = 4

// YesNo answers a question.
func YesNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}

// UnlessZero formats a number for which zero means that there is none.
func UnlessZero(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

// Pairs lists m as key=value in the order of its keys, without the keys that
// belong to the daemon.
func Pairs(m map[string]string) []string {
	var list []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if !strings.HasPrefix(key, "_") {
			list = append(list, key+"="+m[key])
		}
	}
	return list
}

// StateWithModes adds to a state what an operator has asked of a peer or a device.
func StateWithModes(state string, maintenance, draining bool) string {
	if maintenance {
		state += ",maintenance"
	}
	if draining {
		state += ",draining"
	}
	return state
}

// OnlineOffline names the state of a peer.
func OnlineOffline(online bool) string {
	if online {
		return "online"
	}
	return "offline"
}

// SizeUnlessZero formats a size for which zero means that there is none.
func SizeUnlessZero(bytes uint64) string {
	if bytes == 0 {
		return ""
	}
	return size.Format(bytes)
}

// Abbreviate lists the first few names, and counts the rest.
func Abbreviate(names []string) string {
	if len(names) > namesShown {
		names = append(slices.Clone(names[:namesShown-1]), fmt.Sprintf("and %d more", len(names)-namesShown+1))
	}
	return strings.Join(names, ", ")
}

// Count writes a number and its noun, in the plural unless the number is 1.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
