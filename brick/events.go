package brick

import (
	"context"
	"reflect"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/description"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// peerPollInterval spaces the looks at which peers are online.
const peerPollInterval = 500 * time.Millisecond

// effects is the work that a batch of changed records calls for.
type effects struct {
	// bricks are this peer's bricks to pass over.
	bricks []uuid.UUID
	// volfiles holds those that may read differently now.
	volfiles map[volfile.ID]bool
	// everyClient is set if the pool's addresses or its format changed.
	everyClient bool
	// healing names the volumes that the self-heal daemon may have to take on,
	// change or drop.
	healing map[string]bool
}

// effectsOf looks only at the changed records and those they name.
func effectsOf(self uuid.UUID, snap *store.Snapshot, events []store.Event) effects {
	e := effects{volfiles: map[volfile.ID]bool{}, healing: map[string]bool{}}
	for _, event := range events {
		switch r := event.Record().(type) {
		case state.Brick:
			if r.PeerID == self {
				e.bricks = append(e.bricks, r.ID)
			}
			if old, ok := event.Old.(state.Brick); ok && old.Host != r.Host {
				if v, _, ok := status.PlaceOf(snap, r); ok && status.Serves(v) {
					e.reshape(self, v)
				}
			}
			if old, ok := event.Old.(state.Brick); ok && r.PeerID == self && old.Disk.Others != r.Disk.Others {
				e.volfiles[volfile.BrickID(r.ID)] = true
			}
		case state.Removal:
			if r.Brick.PeerID == self {
				e.bricks = append(e.bricks, r.Brick.ID)
			}
		case state.Volume:
			old, _ := event.Old.(state.Volume)
			now, _ := event.New.(state.Volume)
			e.volumeChanged(self, old, now)
		case state.Pool:
			old, _ := event.Old.(state.Pool)
			if old.Format != r.Format {
				e.everyClient = true
			}
		case state.Peer:
			old, _ := event.Old.(state.Peer)
			now, _ := event.New.(state.Peer)
			if old.ClientAddress != now.ClientAddress || old.Joining != now.Joining {
				e.everyClient = true
			}
			if r.ID == self && old.Host() != now.Host() {
				for _, b := range snap.BricksOf(self) {
					e.bricks = append(e.bricks, b.ID)
				}
			}
		}
	}
	return e
}

// volumeChanged takes a zero volume for one that is absent.
func (e *effects) volumeChanged(self uuid.UUID, old, now state.Volume) {
	old.Metadata, now.Metadata = nil, nil
	if reflect.DeepEqual(old, now) || (!status.Serves(old) && !status.Serves(now)) {
		return
	}
	mine := append(status.BricksOn(old, self), status.BricksOn(now, self)...)
	e.bricks = append(e.bricks, mine...)
	if status.Serves(old) && len(mine) > 0 {
		e.healing[old.Name] = true
	}
	// The mounts of an earlier volume of this name are not told of this one.
	if old.ID == now.ID && status.Serves(now) {
		e.reshape(self, now)
	}
}

func (e *effects) reshape(self uuid.UUID, v state.Volume) {
	e.volfiles[volfile.ClientID(v.Name)], e.volfiles[volfile.TrustedClientID(v.Name)] = true, true
	e.volfiles[volfile.FirstSubvolumeID(v.Name)] = true
	for _, id := range status.BricksOn(v, self) {
		e.volfiles[volfile.BrickID(id)], e.healing[v.Name] = true, true
	}
}

// follower turns changes of the records, of quorum and of the peers into work.
type follower struct {
	neighbours
	local status.Local
	// work is the reconciler's.
	work *status.Controller

	// mu guards the subscription and quorate.
	mu      sync.Mutex
	changes *store.Subscription
	quorate bool

	// The rest belongs to run. online has the peers that were last found so, with their daemons' runs.
	online map[uuid.UUID]uuid.UUID
	swept  struct{ running, others cursor }
}

// run is the source of the reconciler's work.
func (f *follower) run(ctx context.Context, _ *status.Controller) {
	sweep := time.NewTicker(sweepInterval)
	defer sweep.Stop()
	for poll := time.After(wake.UntilBeat(peerPollInterval)); ; {
		select {
		case <-ctx.Done():
			return
		case <-f.changes.Ready():
			f.handleEvents()
		case <-poll:
			f.noticeReturns()
			poll = time.After(wake.UntilBeat(peerPollInterval))
		case <-sweep.C:
			f.sweep()
		}
	}
}

// handleEvents turns what has changed in the store into queued work. On return, the
// table's index covers every snapshot that was current before the call.
func (f *follower) handleEvents() {
	f.mu.Lock()
	defer f.mu.Unlock()
	snap, events := f.changes.Take()
	for _, event := range events {
		b, ok := event.Record().(state.Brick)
		if removal, dropped := event.Record().(state.Removal); dropped {
			b, ok = removal.Brick, true
		}
		if ok && b.PeerID == f.local.Self {
			r := status.RecordOf(snap, b.BrickRef)
			f.local.Table.Index(b, r.Live || r.Dropped)
		}
	}

	e := effectsOf(f.local.Self, snap, events)
	for _, event := range events {
		e.bricks = append(e.bricks, description.Outdated(f.local.Self, snap, event)...)
	}
	f.wakeBricks(snap, e.bricks)
	for name := range e.healing {
		f.selfHeal.ReviewVolume(name)
	}
	if e.everyClient {
		f.selfHeal.Review()
	}
	if e.everyClient || len(e.volfiles) > 0 {
		f.server.Changed(e.volfiles, e.everyClient)
	}
	f.followQuorum()
}

func (f *follower) followQuorum() {
	was := f.quorate
	f.quorate = f.local.Store.Quorate()
	if f.quorate {
		// Unconditional, since a loss may have come and gone unseen.
		f.work.Recheck()
	}
	switch {
	case f.quorate && !was:
		f.server.QuorumGained()
		f.selfHeal.Review()
	case was && !f.quorate:
		f.server.QuorumLost()
	}
}

// noticeReturns finds the peers that have come online, or restarted between two looks.
func (f *follower) noticeReturns() {
	snap := f.local.Store.Snapshot()
	online, returned := map[uuid.UUID]uuid.UUID{}, map[uuid.UUID]bool{}
	for _, p := range snap.Peers() {
		if !f.local.Online(p.ID) {
			continue
		}
		online[p.ID] = f.peers.RunOf(p.ID)
		if run, was := f.online[p.ID]; !was || run != online[p.ID] {
			returned[p.ID] = true
		}
	}
	f.online = online
	if len(returned) > 0 {
		f.renames.PeersReturned(snap, returned)
		f.scrubber.PeersReturned(snap, returned)
	}
}

// wakeBricks queues a pass for each brick, those of started volumes first.
func (f *follower) wakeBricks(snap *store.Snapshot, ids []uuid.UUID) {
	var later []uuid.UUID
	for _, id := range ids {
		if status.RecordOf(snap, f.local.Ref(id)).Wanted || f.local.Table.Get(id).Process != nil {
			f.work.Wake(id, controller.Serving)
		} else {
			later = append(later, id)
		}
	}
	for _, id := range later {
		f.work.Wake(id, controller.Background)
	}
}
