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

// sighting is a volume that is pending or has an expansion, and when this daemon
// first saw its present record.
type sighting struct {
	volume state.Volume
	since  time.Time
}

// Run settles the creates and expansions that their daemons abandoned, until ctx
// ends. It does no work while none is pending.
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
				if v, ok := event.New.(state.Volume); ok && (v.Pending || v.Expansion != nil) {
					pending[v.ID] = sighting{volume: v, since: time.Now()}
				}
			}
		case <-due:
			due = nil
			for id, seen := range pending {
				if !p.cfg.Store.Quorate() || !p.mayTakeOver(seen) {
					continue
				}
				if e := seen.volume.Expansion; e != nil {
					id = e.ID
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
	if e := seen.volume.Expansion; e != nil {
		creator = e.Creator
	}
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
	now, _ := snap.Volume(v.Name)
	settle, what, made := transaction.Settle, "create", now
	switch {
	case now.ID == v.ID && v.Expansion != nil && now.Expansion != nil && now.Expansion.ID == v.Expansion.ID:
		settle, what, made = transaction.SettleExpansion, "expansion", now.Joining()
	case now.ID != v.ID || !now.Pending:
		return
	}
	outcome, err := settle(ctx, p.cfg.Store, p.cfg.Peers, v, snap.Revision, time.Now().Add(workLimit))
	switch {
	case err != nil:
		log.WithError(err).Warnf("cannot settle an abandoned %s yet", what)
	case outcome.Accepted:
		log.Infof("accepted an abandoned %s", what)
	default:
		log.Warnf("undid an abandoned %s: %s", what, causes(outcome.Snapshot, made, outcome.Answers, transaction.Ready(now)))
	}
}
