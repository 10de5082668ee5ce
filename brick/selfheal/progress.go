package selfheal

import (
	"math"
	"time"

	"github.com/bricklayer-storage/bricklayer/glusterfs/healindex"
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
func (p healProgress) saw(left wire.Unhealable) healProgress {
	p.unhealable = wire.Unhealable{}
	if p.suspect {
		p.unhealable = left
	}
	p.suspect = left.Count > 0
	return p
}

// next counts one more heal, of a backlog that now has the given entries, and
// reports whether it is to walk the whole brick.
//
// GlusterFS does not sync a create, so a power cut can take from a brick a file
// that it has acknowledged. The file then blames that brick and its directory
// does not, and no index heal ever makes the name again. A full heal does. It
// is costly, so the waits between them double.
func (p healProgress) next(entries int, now time.Time) (_ healProgress, full bool) {
	// A count that is at its limit cannot show progress.
	if p.heals == 0 || p.entries == 0 || entries < p.entries || entries >= healindex.Limit {
		p.shrank, p.fulls = now, 0
	}
	p.heals, p.entries = p.heals+1, entries
	full = now.Sub(p.shrank) >= retry.Backoff{First: stallLimit, Max: math.MaxInt64}.After(p.fulls+1)
	if full {
		p.fulls++
	}
	return p, full
}
