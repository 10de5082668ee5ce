package brick

import (
	"reflect"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/description"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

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

// handleEvents turns what has changed in the store into queued work. On return, the
// table's index covers every snapshot that was current before the call.
func (m *Manager) handleEvents() {
	m.following.Lock()
	defer m.following.Unlock()
	snap, events := m.changes.Take()
	for _, event := range events {
		b, ok := event.Record().(state.Brick)
		if removal, dropped := event.Record().(state.Removal); dropped {
			b, ok = removal.Brick, true
		}
		if ok && b.PeerID == m.local.Self {
			r := status.RecordOf(snap, b.BrickRef)
			m.local.Table.Index(b, r.Live || r.Dropped)
		}
	}

	e := effectsOf(m.local.Self, snap, events)
	for _, event := range events {
		e.bricks = append(e.bricks, description.Outdated(m.local.Self, snap, event)...)
	}
	m.wakeBricks(snap, e.bricks)
	for name := range e.healing {
		m.SelfHeal.ReviewVolume(name)
	}
	if e.everyClient {
		m.SelfHeal.Review()
	}
	if e.everyClient || len(e.volfiles) > 0 {
		m.volfiles.recent.note(e, time.Now())
		m.withSharedProcesses(e.volfiles)
		m.server.Announce(func(id volfile.ID) bool {
			return e.volfiles[id] || (e.everyClient && id.Kind != volfile.KindBrick)
		})
	}
	m.followQuorum()
}

func (m *Manager) followQuorum() {
	was := m.quorate
	m.quorate = m.local.Store.Quorate()
	if m.quorate {
		// Unconditional, since a loss may have come and gone unseen.
		m.work.Recheck()
	}
	switch {
	case m.quorate && !was:
		m.volfiles.booting.reached(m.local.Store.Snapshot())
		// Those who were refused meanwhile are still connected.
		m.server.Announce(func(volfile.ID) bool { return true })
		m.SelfHeal.Review()
	case was && !m.quorate:
		// The rest of the pool may go on changing volumes without this peer.
		m.server.Drop(func(id volfile.ID) bool { return id.Kind == volfile.KindClient })
	}
}

// noticeReturns finds the peers that have come online, or restarted between two looks.
func (m *Manager) noticeReturns() {
	snap := m.local.Store.Snapshot()
	online, returned := map[uuid.UUID]uuid.UUID{}, map[uuid.UUID]bool{}
	for _, p := range snap.Peers() {
		if !m.local.Online(p.ID) {
			continue
		}
		online[p.ID] = m.peers.RunOf(p.ID)
		if run, was := m.online[p.ID]; !was || run != online[p.ID] {
			returned[p.ID] = true
		}
	}
	m.online = online
	if len(returned) > 0 {
		m.renames.PeersReturned(snap, returned)
		m.Scrubber.PeersReturned(snap, returned)
	}
}
