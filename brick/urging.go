package brick

import (
	"math/bits"

	"github.com/bricklayer-storage/bricklayer/glusterfs/heal"
)

// stallLimit is how many index heals, about 20 seconds of them, may leave a
// backlog no smaller before a full heal is tried.
const stallLimit = 15

// urging is the course of the heals of one brick's backlog.
type urging struct {
	heals int
	// entries is the backlog before the last heal, and stalled how many heals
	// in a row have left it no smaller.
	entries, stalled int
}

// next counts one more heal, of a backlog that now has the given entries.
func (u urging) next(entries int) urging {
	u.stalled++
	// A count that is at its limit cannot show progress.
	if entries < u.entries || entries >= heal.Limit {
		u.stalled = 0
	}
	u.heals, u.entries = u.heals+1, entries
	return u
}

// full reports whether the heal is to walk the whole brick.
//
// GlusterFS does not sync a create, so a power cut can take from a brick a file
// that it has acknowledged. The file then blames that brick and its directory
// does not, and no index heal ever makes the name again. A full heal does. It
// is costly, so the waits between them double.
func (u urging) full() bool {
	return u.stalled%stallLimit == 0 && bits.OnesCount(uint(u.stalled/stallLimit)) == 1
}
