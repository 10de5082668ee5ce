package volume

import (
	"slices"
	"time"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
)

// catchUpTime is how long an ext4 replica must have run, and its heal have stalled, for a lag to be put down to its limits.
const catchUpTime = 20 * time.Second

// ext4AmongXFS finds the one ext4 brick of a replica set whose others are XFS and can
// take changes without it. They accept attributes and links that it cannot hold.
func ext4AmongXFS(snap *store.Snapshot, sv state.Subvol) (_ state.Slot, found bool) {
	of := func(fsType string) []state.Slot {
		return where(sv.Slots, func(slot state.Slot) bool {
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
	sv := s.subvol()
	slot, found := ext4AmongXFS(s.snap, sv)
	own, _ := s.answers.Brick(slot.BrickRef)
	unwell := func(other state.Slot) bool { return s.condition(other) != working }
	blames := func(other state.Slot) bool {
		report, _ := s.answers.Brick(other.BrickRef)
		return report.Stalled >= catchUpTime && slices.ContainsFunc(report.Marks, func(m wire.Marks) bool {
			return slices.Contains(m.Metadata, slot.Name) || slices.Contains(m.Entries, slot.Name)
		})
	}
	if !found || sv.Rebuild.Active() || own.Uptime < catchUpTime || slices.ContainsFunc(sv.Slots, unwell) || !slices.ContainsFunc(sv.Slots, blames) {
		return nil
	}
	return []state.Slot{slot}
}
