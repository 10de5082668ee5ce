package files

import (
	"bytes"
	"fmt"
)

// Role is what a brick holds of each file's contents.
type Role int

// A Copy holds them all, an Arbiter none, and a Fragment a part that no other brick has.
const (
	Copy Role = iota
	Arbiter
	Fragment
)

// Compare says how a brick differs from the first of its subvolume, which is
// never an arbiter. As a Copy, it also compares what two mounts show.
func Compare(first, other Listing, role Role) error {
	var problems []string
	for _, name := range names(first, other) {
		a, inFirst := first[name]
		b, inOther := other[name]
		differ := func(what string, a, b any) {
			if a != b {
				problems = append(problems, fmt.Sprintf("%s differs in its %s: %v, against %v on the first", name, what, b, a))
			}
		}
		switch {
		case !inFirst:
			problems = append(problems, name+" is missing from the first")
		case !inOther:
			problems = append(problems, name+" is only on the first")
		case a.Err != "" || b.Err != "":
			problems = append(problems, fmt.Sprintf("%s cannot be read: %q, and %q on the first", name, b.Err, a.Err))
		default:
			differ("id", a.ID, b.ID)
			differ("link count", a.Links, b.Links)
			differ("metadata", a.metadata(), b.metadata())
			differ("version", a.Version, b.Version)
			differ("recorded size", a.Size, b.Size)
			if role != Arbiter {
				differ("length", len(a.Data), len(b.Data))
			}
			if role == Copy && len(a.Data) == len(b.Data) && !bytes.Equal(a.Data, b.Data) {
				problems = append(problems, name+" differs in its contents")
			}
		}
	}
	return summary(problems)
}
