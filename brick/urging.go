package brick

import (
	"math"
	"time"

	"github.com/bricklayer-storage/bricklayer/glusterfs/heal"
	"github.com/bricklayer-storage/bricklayer/internal/retry"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// stallLimit is how long index heals may leave a backlog no smaller before a
// full heal is tried.
const stallLimit = 20 * time.Second

// healProgress is the course of the heals of one brick's backlog.
type healProgress struct {
	heals int
	// entries is the backlog before the last heal, and shrank is when it
	// began or last got smaller.
	entries int
	shrank  time.Time
	// fulls counts the full heals since then.
	fulls int
	// suspect is set if the last look found files that no heal can mend, and
	// unhealable has them if the one before did too. A single look may catch
	// another peer in the middle of repairing a file.
	suspect    bool
	unhealable wire.Unhealable
}

// saw notes what a look at the backlog left unhealable.
func (u healProgress) saw(left wire.Unhealable) healProgress {
	if u.unhealable = (wire.Unhealable{}); u.suspect {
		u.unhealable = left
	}
	u.suspect = left.Count > 0
	return u
}

// next counts one more heal, of a backlog that now has the given entries, and
// reports whether it is to walk the whole brick.
//
// GlusterFS does not sync a create, so a power cut can take from a brick a file
// that it has acknowledged. The file then blames that brick and its directory
// does not, and no index heal ever makes the name again. A full heal does. It
// is costly, so the waits between them double.
func (u healProgress) next(entries int, now time.Time) (_ healProgress, full bool) {
	// A count that is at its limit cannot show progress.
	if u.heals == 0 || u.entries == 0 || entries < u.entries || entries >= heal.Limit {
		u.shrank, u.fulls = now, 0
	}
	u.heals, u.entries = u.heals+1, entries
	full = now.Sub(u.shrank) >= retry.Backoff{First: stallLimit, Max: math.MaxInt64}.After(u.fulls+1)
	if full {
		u.fulls++
	}
	return u, full
}
