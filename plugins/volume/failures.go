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

// failureTimeout is how long a plan waits to hear of failed devices. With the
// store's own wait, a change without quorum still fails within 5 s.
const failureTimeout = 500 * time.Millisecond

// FailedDevices holds, by id, why each device that has failed has.
type FailedDevices map[uuid.UUID]string

// Outages is what a plan must allow for that the records do not show.
type Outages struct {
	// Peers lists the peers to take as offline.
	Peers   []uuid.UUID
	Devices FailedDevices
}

// failedDevices asks the online peers. Plans that are made at once share the answers.
func (p *Plugin) failedDevices(ctx context.Context) FailedDevices {
	found, _, _ := p.asking.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), failureTimeout)
		defer cancel()
		snap := p.cfg.Store.Snapshot()
		var owners []uuid.UUID
		for _, peer := range snap.Peers() {
			if p.cfg.Peers.Online(peer.ID) && len(snap.DevicesOf(peer.ID)) > 0 {
				owners = append(owners, peer.ID)
			}
		}
		all := FailedDevices{}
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
	return found.(FailedDevices)
}

// has reports whether a device has failed.
func (f FailedDevices) has(d state.Device) bool { return f[d.ID] != "" }
