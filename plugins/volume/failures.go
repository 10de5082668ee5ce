package volume

import (
	"context"
	"maps"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// failureLimit is how long a plan waits to hear of failed devices. With the
// store's own wait, a change without quorum still fails within 5 s.
const failureLimit = 500 * time.Millisecond

// failures holds, by id, why each device that has failed has.
type failures map[uuid.UUID]string

// setbacks is what a plan must allow for that the records do not show.
type setbacks struct {
	// gone lists the peers to take as offline.
	gone   []uuid.UUID
	failed failures
}

// failedDevices asks the online peers. Plans that are made at once share the answers.
func (p *Plugin) failedDevices(ctx context.Context) failures {
	found, _, _ := p.asking.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), failureLimit)
		defer cancel()
		snap := p.cfg.Store.Snapshot()
		var owners []uuid.UUID
		for _, peer := range snap.Peers() {
			if p.cfg.Peers.Online(peer.ID) && len(snap.DevicesOf(peer.ID)) > 0 {
				owners = append(owners, peer.ID)
			}
		}
		all := failures{}
		for peer, answer := range transaction.Gather(ctx, p.cfg.Peers, owners, wire.Query{DevicesOnly: true}) {
			// A peer that is too busy to answer stands by what it last said.
			if answer.Err == nil {
				p.lastFailed.Store(peer, answer.FailedDevices)
			}
			if last, ok := p.lastFailed.Load(peer); ok {
				maps.Copy(all, last.(map[uuid.UUID]string))
			}
		}
		return all, nil
	})
	return found.(failures)
}

// has reports whether a device has failed.
func (f failures) has(d state.Device) bool { return f[d.ID] != "" }
