package volume

import (
	"context"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

const (
	// recheck spaces the looks at the creators of pending volumes. A creator
	// can fall silent with no change in the store.
	recheck = 500 * time.Millisecond
	// silentCreatorTimeout is how long a create is left to a creator that does not
	// answer this daemon but still has its lease. The fault may be on this side.
	silentCreatorTimeout = 5 * time.Second
)

// pendingVolume is a volume that is pending or has an expansion, and when this daemon
// first saw its present record.
type pendingVolume struct {
	volume state.Volume
	since  time.Time
}

// Run finalizes the creates and expansions that their daemons abandoned, until ctx
// ends. It does no work while none is pending.
func (p *Plugin) Run(ctx context.Context) {
	sub := p.cfg.Store.Subscribe()
	defer sub.Close()
	var workers sync.WaitGroup
	defer workers.Wait()

	pending := map[uuid.UUID]pendingVolume{}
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
					pending[v.ID] = pendingVolume{volume: v, since: time.Now()}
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
				if _, busy := p.finalizing.LoadOrStore(id, nil); !busy {
					workers.Go(func() {
						defer p.finalizing.Delete(id)
						p.takeOver(ctx, seen.volume)
					})
				}
			}
		}
	}
}

// mayTakeOver need not be right about the creator. A second daemon waits for
// the same bricks by the same rule, and only one of them decides.
func (p *Plugin) mayTakeOver(seen pendingVolume) bool {
	creator, age := seen.volume.Creator, time.Since(seen.since)
	if e := seen.volume.Expansion; e != nil {
		creator = e.Creator
	}
	_, leased := p.cfg.Store.Snapshot().Lease(creator)
	gone := !p.cfg.Peers.Online(creator) && (!leased || age > silentCreatorTimeout)
	return creator == p.cfg.Self || gone || age > answerTimeout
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
	finalize, what, made := transaction.Finalize, "create", now
	switch {
	case now.ID == v.ID && v.Expansion != nil && now.Expansion != nil && now.Expansion.ID == v.Expansion.ID:
		finalize, what, made = transaction.FinalizeExpansion, "expansion", now.Joining()
	case now.ID != v.ID || !now.Pending:
		return
	}
	outcome, err := finalize(ctx, p.cfg.Store, p.cfg.Peers, v, snap.Revision, time.Now().Add(workTimeout))
	switch {
	case err != nil:
		log.WithError(err).Warnf("cannot settle an abandoned %s yet", what)
	case outcome.Accepted:
		log.Infof("accepted an abandoned %s", what)
	default:
		log.Warnf("undid an abandoned %s: %s", what, health.Causes(outcome.Snapshot, made, outcome.Answers, transaction.Ready(now)))
	}
}
