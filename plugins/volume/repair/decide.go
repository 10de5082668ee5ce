package repair

import (
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair/rebuild"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
)

// maxRebuilds bounds the rebuilds that repair and drains have going at once.
const maxRebuilds = 4

var errBusy = errors.New("enough rebuilds are under way")

// Graces say how long repair waits for an absent brick. 0 turns a repair off.
type Graces struct {
	// Deferred is for a brick that holds no data, and Lost for one that does.
	Deferred, Lost time.Duration
}

// repairPolicy is what repair knows beyond the records.
type repairPolicy struct {
	graces Graces
	// away says for how long each peer has had no lease and answered no probe.
	away map[uuid.UUID]time.Duration
}

// overdue reports whether repair has waited long enough for a slot's brick.
func (c repairPolicy) overdue(s subvolView, slot state.Slot) bool {
	grace := c.graces.Deferred
	if s.Used(slot) {
		grace = c.graces.Lost
	}
	switch st := s.Condition(slot); {
	case grace == 0:
		return false
	case st == rebuild.Away:
		return c.away[slot.PeerID] >= grace
	case st == rebuild.Unreachable || st == rebuild.Unmade:
		return s.Answers[slot.PeerID].Faults[slot.ID].For >= grace
	default:
		return st.Absent()
	}
}

// draining reports whether a drain that is not paused wants a brick moved.
func draining(snap *store.Snapshot, ref state.BrickRef) bool {
	b, _ := snap.Brick(ref)
	peer, _ := snap.Peer(ref.PeerID)
	device, _ := snap.Device(ref.PeerID, b.DeviceID)
	return (peer.Draining && !snap.Paused(state.JobDrain, peer.ID)) || (device.Draining && !snap.Paused(state.JobDrain, device.ID))
}

// need returns the slots that repair, a drain or a postponed move should replace
// now. With none, an error may say what is in the way.
func (c repairPolicy) need(s subvolView) ([]state.Slot, error) {
	drained := func(slot state.Slot) bool { return draining(s.snap, slot.BrickRef) }
	due := func(slot state.Slot) bool {
		return c.overdue(s, slot) || ((drained(slot) || s.postponed(slot)) && s.Absent(slot))
	}
	chosen := rebuild.Where(s.Slots, due)
	postponed := rebuild.Where(s.Slots, s.postponed)
	if len(chosen) == 0 && len(postponed) > 0 && !s.Rebuild.Active() && s.group().Health() == quorum.Healthy {
		if peer, _ := s.snap.Peer(postponed[0].PeerID); peer.Maintenance && !drained(postponed[0]) {
			return nil, rebuild.Blocked(api.ReasonRepairHeld,
				"the brick of %s on %s is not moved while that peer is in maintenance", s.Name, peer.Name)
		}
		return postponed[:1], c.poolHold(s)
	}
	if outgrown := s.outgrown(); len(chosen) == 0 && len(outgrown) > 0 && c.graces.Lost != 0 {
		if peer, _ := s.snap.Peer(outgrown[0].PeerID); !peer.Maintenance {
			return outgrown, c.poolHold(s)
		}
	}
	if len(chosen) == 0 {
		return c.needOfDrain(s, rebuild.Where(s.Slots, drained))
	}
	leaving := s.WithAbsent(chosen)
	for _, slot := range leaving {
		switch peer, _ := s.snap.Peer(slot.PeerID); {
		case peer.Maintenance && !drained(slot):
			return nil, rebuild.Blocked(api.ReasonRepairHeld, "subvolume %s is not repaired while %s is in maintenance", s.Name, peer.Name)
		case !due(slot):
			return nil, rebuild.Blocked(api.ReasonRepairHeld,
				"the absent bricks of %s can only be replaced together, and the one on %s is still given time to come back", s.Name, peer.Name)
		}
	}
	return leaving, c.poolHold(s)
}

// needOfDrain moves one brick that works, and only out of a subvolume that is well.
func (c repairPolicy) needOfDrain(s subvolView, drained []state.Slot) ([]state.Slot, error) {
	if len(drained) == 0 || s.Rebuild.Active() {
		return nil, nil
	}
	next := drained[:1]
	others := rebuild.Where(s.Slots, func(slot state.Slot) bool { return slot != next[0] && !s.Works(slot) })
	switch group := s.group(); {
	case s.Blank():
	case !s.Redundant():
		return nil, rebuild.Blocked(api.ReasonDrainBlocked,
			"subvolume %s has no second copy to fill a new brick from; move its files away and delete the volume, or raise its replica count to 3",
			s.Name)
	case len(others) > 0:
		return nil, rebuild.Blocked(api.ReasonDrainBlocked,
			"subvolume %s is without its brick on %s, and gives up no other until that is back or replaced", s.Name, s.PeersOf(others))
	case s.Volume.State == state.Started && len(s.Slots) <= group.Needed():
		return nil, rebuild.Blocked(api.ReasonDrainBlocked, "subvolume %s needs all its bricks for quorum; "+
			"raise its replica count, stop the volume, or accept one copy for a while with `glustercli volume replace-brick`", s.Name)
	case s.Volume.State == state.Started && !group.MayStop(next[0].Name):
		return nil, rebuild.Blocked(api.ReasonDrainBlocked, "subvolume %s gives up no brick until the others are healed", s.Name)
	}
	return next, c.poolHold(s)
}

// poolHold says why nothing in the pool may be moved unasked, or returns nil.
func (c repairPolicy) poolHold(s subvolView) error {
	if peers := len(s.snap.Peers()); quorum.Outage(len(c.away), peers) {
		return rebuild.Blocked(api.ReasonRepairHeld, "no brick is moved while more than a third of the peers are away (%d of %d); "+
			"bring them back, or remove with force those that are gone for good", len(c.away), peers)
	}
	for _, d := range s.snap.Devices() {
		switch peer := health.PeerName(s.snap, d.PeerID); {
		case d.Preparing || !s.Restored():
		case d.Surveyed != s.snap.Pool().Generation:
			return rebuild.Blocked(api.ReasonRepairHeld, "the pool was recovered, and no brick is moved until %s on %s has been compared with the "+
				"records; bring it back, or remove it with force", d.Path, peer)
		case d.Unexplained > 0:
			return rebuild.Blocked(api.ReasonRepairHeld,
				"the pool was recovered, and no brick is moved while %s on %s holds storage that no record "+
					"explains; adopt or discard that, or use `glustercli volume replace-brick`", d.Path, peer)
		}
	}
	return nil
}

// rebuilding counts the rebuilds that load the pool. One that is held up or
// paused does not, or a few such would stop all repair.
func rebuilding(snap *store.Snapshot) (n int) {
	for _, v := range snap.Volumes() {
		for _, sv := range v.Subvols {
			stuck := slices.ContainsFunc(sv.Slots, func(slot state.Slot) bool { return slot.Stale })
			if v.State == state.Started && sv.Rebuild.Active() && sv.Blocked.Code == "" && !stuck && !snap.Paused(state.JobRebuild, v.ID) {
				n++
			}
		}
	}
	return n
}

// needsAttention reports whether a subvolume's records alone call for a look at it.
func needsAttention(snap *store.Snapshot, sv state.Subvol) bool {
	_, mixed := ext4AmongXFS(snap, sv)
	mustMove := func(slot state.Slot) bool {
		b, _ := snap.Brick(slot.BrickRef)
		return slot.Stale || snap.Orphaned(b) || draining(snap, slot.BrickRef)
	}
	return mixed || sv.Rebuild.Active() || len(sv.Moves) > 0 || sv.Blocked.Code != "" || slices.ContainsFunc(sv.Slots, mustMove)
}

// catchUpTime is how long an ext4 replica must have run, and its heal have stalled, for a lag to be put down to its limits.
const catchUpTime = 20 * time.Second

// ext4AmongXFS finds the one ext4 brick of a replica set whose others are XFS and can
// take changes without it. They accept attributes and links that it cannot hold.
func ext4AmongXFS(snap *store.Snapshot, sv state.Subvol) (_ state.Slot, found bool) {
	of := func(fsType string) []state.Slot {
		return rebuild.Where(sv.Slots, func(slot state.Slot) bool {
			b, _ := snap.Brick(slot.BrickRef)
			return b.FSType == fsType && b.Provisioned
		})
	}
	ext4 := of(storage.Ext4)
	if sv.Kind != state.Replicate || len(ext4) != 1 || len(of(storage.XFS)) != len(sv.Slots)-1 {
		return state.Slot{}, false
	}
	return ext4[0], true
}

// outgrown returns such a brick if it stays behind on attributes or names while all work.
func (s subvolView) outgrown() []state.Slot {
	slot, found := ext4AmongXFS(s.snap, s.Subvol)
	own := s.Report(slot)
	unwell := func(other state.Slot) bool { return !s.Works(other) }
	blames := func(other state.Slot) bool {
		report := s.Report(other)
		return report.Stalled >= catchUpTime && slices.ContainsFunc(report.Marks, func(m wire.Marks) bool {
			return slices.Contains(m.Metadata, slot.Name) || slices.Contains(m.Entries, slot.Name)
		})
	}
	if !found || s.Rebuild.Active() || own.Uptime < catchUpTime || slices.ContainsFunc(s.Slots, unwell) ||
		!slices.ContainsFunc(s.Slots, blames) {
		return nil
	}
	return []state.Slot{slot}
}

// postponed reports whether a slot's brick is still to be replaced.
func (s subvolView) postponed(slot state.Slot) bool {
	_, ok := s.Postponed(slot.ID)
	return ok
}

// onlyPostponed lists the slots that have postponed moves, unless repair or a
// drain would replace one of the slots anyway.
func (c repairPolicy) onlyPostponed(s subvolView, slots []state.Slot) []state.Slot {
	if slices.ContainsFunc(slots, func(slot state.Slot) bool { return c.overdue(s, slot) || draining(s.snap, slot.BrickRef) }) {
		return nil
	}
	return rebuild.Where(slots, s.postponed)
}

// destinationsOf gives the directories that were named for such moves.
func (c repairPolicy) destinationsOf(s subvolView, slots []state.Slot) map[uuid.UUID]state.Destination {
	named := map[uuid.UUID]state.Destination{}
	for _, slot := range c.onlyPostponed(s, slots) {
		if m, _ := s.Postponed(slot.ID); m.To.Path != "" {
			named[slot.ID] = m.To
		}
	}
	return named
}

// limitsOf keeps the new bricks of slots to where such a move was to go.
func (c repairPolicy) limitsOf(s subvolView, slots []state.Slot) placement.Filter {
	postponed := c.onlyPostponed(s, slots)
	if len(postponed) == 0 {
		return placement.Filter{}
	}
	m, _ := s.Postponed(postponed[0].ID)
	f := placement.Filter{LimitPeers: m.Limits.LimitPeers, LimitZones: m.Limits.LimitZones}
	// What has left the pool since needs no excluding.
	for _, peer := range s.snap.Peers() {
		if slices.Contains(m.Limits.ExcludePeers, peer.ID) {
			f.ExcludePeers = append(f.ExcludePeers, peer.ID)
		}
		if slices.Contains(m.Limits.ExcludeZones, peer.FailureDomain()) {
			f.ExcludeZones = append(f.ExcludeZones, peer.FailureDomain())
		}
	}
	return f
}
