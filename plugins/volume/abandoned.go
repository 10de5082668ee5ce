package volume

import (
	"context"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

const (
	// recheck spaces the looks at the creators of pending volumes. A creator
	// can fall silent with no change in the store.
	recheck = 500 * time.Millisecond
	// doubtLimit is how long a create is left to a creator that does not
	// answer this daemon but still has its lease. The fault may be on this side.
	doubtLimit = 5 * time.Second
)

// sighting is a pending volume, and when this daemon first saw it.
type sighting struct {
	volume state.Volume
	since  time.Time
}

// Run settles the creates that their daemons abandoned, until ctx ends. It does
// no work while no volume is pending.
func (p *Plugin) Run(ctx context.Context) {
	sub := p.cfg.Store.Subscribe()
	defer sub.Close()
	var workers sync.WaitGroup
	defer workers.Wait()

	pending := map[uuid.UUID]sighting{}
	var due <-chan time.Time
	for {
		if due == nil && len(pending) > 0 {
			due = time.After(recheck)
		}
		select {
		case <-ctx.Done():
			return
		case <-sub.Ready():
			_, events := sub.Take()
			for _, event := range events {
				if v, ok := event.Old.(state.Volume); ok {
					delete(pending, v.ID)
				}
				if v, ok := event.New.(state.Volume); ok && v.Pending {
					pending[v.ID] = sighting{volume: v, since: time.Now()}
				}
			}
		case <-due:
			due = nil
			for id, seen := range pending {
				if !p.cfg.Store.Quorate() || !p.mayTakeOver(seen) {
					continue
				}
				if _, busy := p.settling.LoadOrStore(id, nil); !busy {
					workers.Go(func() {
						defer p.settling.Delete(id)
						p.takeOver(ctx, seen.volume)
					})
				}
			}
		}
	}
}

// mayTakeOver need not be right about the creator. A second daemon waits for
// the same bricks by the same rule, and only one of them decides.
func (p *Plugin) mayTakeOver(seen sighting) bool {
	creator, age := seen.volume.Creator, time.Since(seen.since)
	_, leased := p.cfg.Store.Snapshot().Lease(creator)
	gone := !p.cfg.Peers.Online(creator) && (!leased || age > doubtLimit)
	return creator == p.cfg.Self || gone || age > answerLimit
}

// takeOver leaves the volume pending if it fails, so Run tries again.
func (p *Plugin) takeOver(ctx context.Context, v state.Volume) {
	log := p.cfg.Log.WithField("volume", v.Name)
	snap, err := p.cfg.Store.Sync(ctx)
	if err != nil {
		log.WithError(err).Debug("cannot look at an abandoned create yet")
		return
	}
	if now, _ := snap.Volume(v.Name); now.ID != v.ID || !now.Pending {
		return
	}
	outcome, err := transaction.Settle(ctx, p.cfg.Store, p.cfg.Peers, v, snap.Revision, time.Now().Add(workLimit))
	switch {
	case err != nil:
		log.WithError(err).Warn("cannot settle an abandoned create yet")
	case outcome.Accepted:
		log.Info("accepted an abandoned create")
	default:
		log.Warnf("undid an abandoned create: %s", causes(outcome.Snapshot, v, outcome.Answers, transaction.Stored))
	}
}
