package volume

import (
	"context"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/state"
)

// checkLocks holds back the replacement of a working brick that an application's
// lock cannot do without. A new brick gets the data, but none of the locks.
func (p *Plugin) checkLocks(ctx context.Context, s replacement) error {
	serving := where(s.leaving, func(slot state.Slot) bool { return s.condition(slot) == working })
	if s.by == ByForce || s.v.State != state.Started || len(serving) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	if lost := health.LocksLostWith(ctx, p.cfg.Peers, []state.Volume{s.v}, serving); len(lost) > 0 {
		return blocked(api.ReasonRepairHeld, "%s; the brick on %s can be replaced once that program has closed the file or ended",
			lost[0], s.peersOf(serving))
	}
	return nil
}
