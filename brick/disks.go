package brick

import (
	"context"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/explicit"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// noteDisk keeps the record of a verified explicit brick's file system current,
// and reports whether it had to. A failure keeps no brick from serving: the next
// pass tries again.
func (d *Directories) noteDisk(ctx context.Context, snap *store.Snapshot, b state.Brick) (wrote bool) {
	disk, err := explicit.DiskOf(b.Path)
	if err != nil || snap.Format() < 2 {
		return false
	}
	note := func(c *store.Change) error {
		if now, ok := c.Brick(b.BrickRef); ok && (now.Disk.Mount != disk.Mount || now.Disk.Number != disk.Number) {
			now.Disk.Mount, now.Disk.Number = disk.Mount, disk.Number
			c.Put(now)
		}
		v, _ := c.Volume(b.VolumeName)
		for _, recounted := range recount(c.Snapshot, v, b.PeerID) {
			c.Put(recounted)
		}
		return nil
	}
	if draft := store.NewChange(snap); note(draft) == nil && draft.Empty() {
		return false
	}
	if _, err := d.local.Store.Update(ctx, note); err != nil && ctx.Err() == nil {
		d.local.LogFor(b.ID, b.VolumeName).WithError(err).Warn("cannot record the brick's file system")
	}
	return true
}

// recount returns those of a volume's bricks on a peer whose Disk.Others is out
// of date, put right. An arbiter takes next to nothing, and df passes over it.
func recount(snap *store.Snapshot, v state.Volume, peer uuid.UUID) (changed []state.Brick) {
	var bricks []state.Brick
	counts := map[uint64]int{}
	for _, subvol := range v.Subvols {
		for _, slot := range subvol.Slots {
			if slot.PeerID != peer || slot.Arbiter {
				continue
			}
			if b, _ := snap.Brick(slot.BrickRef); b.Disk.Number != 0 && !b.Abandoned {
				bricks = append(bricks, b)
				counts[b.Disk.Number]++
			}
		}
	}
	for _, b := range bricks {
		if others := counts[b.Disk.Number] - 1; b.Disk.Others != others {
			b.Disk.Others = others
			changed = append(changed, b)
		}
	}
	return changed
}
