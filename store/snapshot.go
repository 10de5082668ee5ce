package store

import (
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/google/btree"
	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
)

type entry struct {
	key string
	// record is nil if this version cannot read the value.
	record any
	// revision is that of the key's last change.
	revision int64
	// request is the REST request behind that change, if it is known.
	request string
}

// Snapshot is all records at one revision. It never changes, so it can be
// read without locks for as long as it is needed. Lists come in key order.
type Snapshot struct {
	// Revision is 0 if nothing is known yet.
	Revision int64

	// loaded is set if the records came from etcd, not from the journal.
	loaded  bool
	cloning sync.Mutex
	tree    *btree.BTreeG[entry]
}

// NewSnapshot returns a snapshot that holds the given records.
func NewSnapshot(records ...any) *Snapshot {
	s := &Snapshot{tree: btree.NewG(16, func(a, b entry) bool { return a.key < b.key })}
	for _, r := range records {
		s.tree.ReplaceOrInsert(entry{key: keyOf(r), record: r})
	}
	return s
}

// clone returns a copy that may be changed until it is shared. The two share
// their nodes, so the cost does not grow with the number of records.
func (s *Snapshot) clone() *Snapshot {
	s.cloning.Lock()
	defer s.cloning.Unlock()
	return &Snapshot{Revision: s.Revision, loaded: s.loaded, tree: s.tree.Clone()}
}

func (s *Snapshot) entry(key string) entry {
	e, _ := s.tree.Get(entry{key: key})
	return e
}

func (s *Snapshot) each(prefix string, visit func(entry)) {
	s.tree.AscendGreaterOrEqual(entry{key: prefix}, func(e entry) bool {
		if !strings.HasPrefix(e.key, prefix) {
			return false
		}
		visit(e)
		return true
	})
}

func get[T any](s *Snapshot, key string) (T, bool) {
	record, ok := s.entry(key).record.(T)
	return record, ok
}

// list counts first: records are large, and several loops list the peers at
// every change.
func list[T any](s *Snapshot, prefix string) []T {
	count := 0
	s.each(prefix, func(e entry) {
		if _, ok := e.record.(T); ok {
			count++
		}
	})
	records := slices.Grow([]T(nil), count)
	s.each(prefix, func(e entry) {
		if record, ok := e.record.(T); ok {
			records = append(records, record)
		}
	})
	return records
}

// Pool returns the pool's record, which is zero if nothing is known yet.
func (s *Snapshot) Pool() state.Pool {
	pool, _ := get[state.Pool](s, poolKey)
	return pool
}

// Rollout returns the latest rollout, if there ever was one.
func (s *Snapshot) Rollout() (state.Rollout, bool) { return get[state.Rollout](s, rolloutKey) }

// Peer finds a peer, even one that is still joining.
func (s *Snapshot) Peer(id uuid.UUID) (state.Peer, bool) {
	return get[state.Peer](s, peers+id.String())
}

// Peers lists the peers that have joined.
func (s *Snapshot) Peers() []state.Peer { return s.peers(false) }

// Joiners lists the peers that are still joining.
func (s *Snapshot) Joiners() []state.Peer { return s.peers(true) }

func (s *Snapshot) peers(joining bool) []state.Peer {
	found := slices.DeleteFunc(list[state.Peer](s, peers), func(p state.Peer) bool { return p.Joining != joining })
	if len(found) == 0 {
		return nil
	}
	return found
}

// Seat finds a peer's seat.
func (s *Snapshot) Seat(peer uuid.UUID) (state.Seat, bool) {
	return get[state.Seat](s, seats+peer.String())
}

// Seats lists the seats.
func (s *Snapshot) Seats() []state.Seat { return list[state.Seat](s, seats) }

// Lease finds a peer's lease.
func (s *Snapshot) Lease(peer uuid.UUID) (state.Lease, bool) {
	return get[state.Lease](s, leases+peer.String())
}

// Revoked reports whether an admission has been revoked.
func (s *Snapshot) Revoked(admission uuid.UUID) bool {
	_, ok := get[state.Revocation](s, revocations+admission.String())
	return ok
}

// Device finds a device.
func (s *Snapshot) Device(peer, id uuid.UUID) (state.Device, bool) {
	return get[state.Device](s, under(devices, peer)+id.String())
}

// Devices lists all devices, those being prepared included.
func (s *Snapshot) Devices() []state.Device { return list[state.Device](s, devices) }

// DevicesOf lists one peer's devices, those being prepared included.
func (s *Snapshot) DevicesOf(peer uuid.UUID) []state.Device {
	return list[state.Device](s, under(devices, peer))
}

// Volume finds a volume, even a pending one.
func (s *Snapshot) Volume(name string) (state.Volume, bool) {
	return get[state.Volume](s, volumes+name)
}

// Volumes lists all volumes by name, pending ones included.
func (s *Snapshot) Volumes() []state.Volume { return list[state.Volume](s, volumes) }

// VolumesAfter yields, by name, the volumes whose names sort after name,
// pending ones included. It costs only as much as is taken from it.
func (s *Snapshot) VolumesAfter(name string) iter.Seq[state.Volume] {
	return func(yield func(state.Volume) bool) {
		s.tree.AscendGreaterOrEqual(entry{key: volumes + name + "\x00"}, func(e entry) bool {
			v, ok := e.record.(state.Volume)
			return strings.HasPrefix(e.key, volumes) && (!ok || yield(v))
		})
	}
}

// Brick finds a brick.
func (s *Snapshot) Brick(ref state.BrickRef) (state.Brick, bool) {
	return get[state.Brick](s, under(bricks, ref.PeerID)+ref.ID.String())
}

// BricksOf lists one peer's bricks.
func (s *Snapshot) BricksOf(peer uuid.UUID) []state.Brick {
	return list[state.Brick](s, under(bricks, peer))
}

// BricksIn lists a volume's bricks in the order of its slots.
func (s *Snapshot) BricksIn(v state.Volume) []state.Brick {
	var found []state.Brick
	for _, slot := range v.Slots() {
		if b, ok := s.Brick(slot.BrickRef); ok {
			found = append(found, b)
		}
	}
	return found
}

// Removal finds the removal record of a brick.
func (s *Snapshot) Removal(ref state.BrickRef) (state.Removal, bool) {
	return get[state.Removal](s, under(removals, ref.PeerID)+ref.ID.String())
}

// RemovalsOf lists the removals that one peer has yet to do.
func (s *Snapshot) RemovalsOf(peer uuid.UUID) []state.Removal {
	return list[state.Removal](s, under(removals, peer))
}

// Orphaned reports whether a brick's peer or device was given up.
func (s *Snapshot) Orphaned(b state.Brick) bool {
	_, ok := s.Device(b.PeerID, b.DeviceID)
	return b.Abandoned || (!ok && b.DeviceID != uuid.Nil)
}
