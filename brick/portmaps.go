package brick

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

const (
	// portMapPoll spaces the looks at daemons for which a client's new graph waits.
	portMapPoll = time.Second
	// portMapTimeout bounds one look.
	portMapTimeout = 5 * time.Second
	// promiseTime is ample for a client to build a graph and ask for its ports.
	promiseTime = 2 * time.Second
)

// portsAreServed reports whether a new graph would be no worse off for want of a
// daemon. A client learns a brick's port only from the daemon on the brick's host,
// and switches graphs whether or not it has learnt enough of them.
func (p *volfileServer) portsAreServed(ctx context.Context, snap *store.Snapshot, v state.Volume, waited time.Duration) bool {
	// By then the old graph has lost the bricks of a silent host too.
	late := waited > time.Duration(volfile.PingTimeout(v))*time.Second
	served, _, _ := p.portMaps.Do(fmt.Sprint(v.ID, snap.Revision, late), func() (any, error) {
		// Others may join, so the look does not end with its first caller.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), portMapTimeout)
		defer cancel()
		q := wire.Query{Revision: snap.Revision, VolumeID: v.ID, PortMap: true}
		missed := missedPeers(v, transaction.Gather(ctx, p.peers, transaction.Owners(v), q))
		return len(missed) == 0 || (late && len(silentHosts(context.WithoutCancel(ctx), snap, missed)) == len(missed)), nil
	})
	return served.(bool)
}

// missedPeers lists the peers that did not answer, and without whose bricks a
// subvolume cannot serve.
func missedPeers(v state.Volume, answers transaction.Answers) []uuid.UUID {
	var missed []uuid.UUID
	for _, sv := range v.Subvols {
		if sv = sv.WithoutQueued(); transaction.Serves(sv, answers) {
			continue
		}
		for _, slot := range sv.Slots {
			if _, err := answers.Brick(slot.BrickRef); err != nil && slot.MayServe() && !slices.Contains(missed, slot.PeerID) {
				missed = append(missed, slot.PeerID)
			}
		}
	}
	return missed
}

// promises is how long this daemon has said that it will go on serving ports.
type promises struct {
	mu       sync.Mutex
	until    time.Time
	stopping bool
}

// promisePorts readies the reported bricks for a client's new connections. Those
// take their timeouts from the volfile that a brick has by then.
func (m *Manager) promisePorts(ctx context.Context, report wire.Report) error {
	m.awaitVolfiles(ctx, slices.Collect(maps.Keys(report.Bricks)))
	p := &m.volfiles.promises
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopping {
		return errors.New("the daemon is stopping")
	}
	p.until = time.Now().Add(promiseTime)
	return nil
}

// KeepPromises waits for the clients that were given a new graph on this daemon's
// word, and lets no more be. Call it before the client port is closed.
func (m *Manager) KeepPromises() {
	p := &m.volfiles.promises
	p.mu.Lock()
	p.stopping = true
	until := p.until
	p.mu.Unlock()
	time.Sleep(time.Until(until))
}
