package brick

import (
	"slices"
	"time"

	"github.com/google/uuid"
)

// sweepInterval spaces the sweeps over bricks and devices. They find what no
// record or process announces, such as storage that was taken away.
const sweepInterval = 2 * time.Minute

// The most bricks that one sweep looks at, so that an idle peer's work does not
// grow with their number. The rest follow in later sweeps.
const (
	sweptRunning = 400
	sweptOthers  = 100
)

// cursor takes ids in rotation. It is the last one that it took.
type cursor uuid.UUID

// take returns up to n of the ids, going on from where it left off.
func (r *cursor) take(ids []uuid.UUID, n int) []uuid.UUID {
	compare := func(a, b uuid.UUID) int { return slices.Compare(a[:], b[:]) }
	slices.SortFunc(ids, compare)
	first, found := slices.BinarySearchFunc(ids, uuid.UUID(*r), compare)
	if found {
		first++
	}
	taken := slices.Concat(ids[first:], ids[:first])[:min(n, len(ids))]
	if len(taken) > 0 {
		*r = cursor(taken[len(taken)-1])
	}
	return taken
}

// sweep has the devices and a share of the bricks looked at again, behind all
// other work.
func (f *follower) sweep() {
	var running, others []uuid.UUID
	for _, id := range f.local.Table.Recorded(uuid.Nil) {
		if f.local.Table.Get(id).Process != nil {
			running = append(running, id)
		} else {
			others = append(others, id)
		}
	}
	for _, id := range f.swept.running.take(running, sweptRunning) {
		f.work.WakeIdle(id)
		f.heals.WakeIdle(id)
	}
	for _, id := range f.swept.others.take(others, sweptOthers) {
		f.work.WakeIdle(id)
	}
	f.devices.ScanAll()
	f.selfHeal.Review()
}
