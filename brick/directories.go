package brick

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/explicit"
	"github.com/bricklayer-storage/bricklayer/brick/status"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/glusterfs/dht"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
)

// Directories looks after the directories that users name for bricks.
type Directories struct {
	local   status.Local
	devices devices
	// reserved has the daemon's own directories, in which no brick may lie.
	reserved []string
}

// take is provision for an explicit brick. One runs at a time, so that
// of two paths that links lead to one place, the second finds it taken.
func (d *Directories) take(ctx context.Context, b state.Brick) error {
	unlock, err := d.devices.LockLabels(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	snap, err := d.local.Store.Sync(ctx)
	if err != nil {
		return err
	}
	if _, ok := snap.Brick(b.BrickRef); !ok {
		return nil
	}
	if err := explicit.Take(b, d.surroundings(snap, b)); err != nil {
		return err
	}
	if v, subvol, ok := status.PlaceOf(snap, b); ok && joins(v, subvol) {
		if err := dht.Forget(b.Path); err != nil {
			return err
		}
	}
	if err := d.local.Amend(ctx, b.ID, func(b *state.Brick) { b.Provisioned = true }); err != nil {
		return fmt.Errorf("record that the brick is provisioned: %w", err)
	}
	d.local.LogFor(b.ID, b.VolumeName).WithField("path", b.Path).Info("took a directory for a brick")
	return nil
}

func (d *Directories) surroundings(snap *store.Snapshot, b state.Brick) explicit.Surroundings {
	around := explicit.Surroundings{Volumes: map[uuid.UUID]string{}}
	around.Uses = explicit.UsesOn(snap, d.local.Self, func(other state.Brick) bool { return other.Provisioned && other.ID != b.ID })
	for _, dir := range d.reserved {
		if absolute, err := filepath.Abs(dir); err == nil && dir != "" {
			around.Uses = append(around.Uses, explicit.Use{Path: absolute, By: "a directory of the daemon"})
		}
	}
	for _, removal := range snap.RemovalsOf(d.local.Self) {
		if old := removal.Brick; old.Explicit {
			around.Uses = append(around.Uses, explicit.Use{Path: old.Path, By: "still being released by volume " + old.VolumeName, Brick: true})
		}
	}
	for _, v := range snap.Volumes() {
		around.Volumes[v.ID] = v.Name
	}
	v, subvol, _ := status.PlaceOf(snap, b)
	around.Redundant, around.Compared, around.Own = subvol.Redundant(), v.Pending, d.ownProcesses()
	around.Position = 1 + slices.IndexFunc(subvol.Slots, func(slot state.Slot) bool { return slot.ID == b.ID })
	for _, slot := range v.Slots() {
		around.Late = around.Late || (slot.ID == b.ID && around.Redundant && v.State != state.Created)
	}
	return around
}

// Refusals checks the directories of this peer's among bricks that have no records.
func (d *Directories) Refusals(successors []state.Brick) map[uuid.UUID]string {
	found := map[uuid.UUID]string{}
	for _, b := range successors {
		if b.PeerID != d.local.Self {
			continue
		}
		// The asker has found in the records that a brick at this very path is leaving.
		around := d.surroundings(d.local.Store.Snapshot(), b)
		around.Uses = slices.DeleteFunc(around.Uses, func(use explicit.Use) bool { return use.Brick && use.Path == b.Path })
		if err := explicit.Check(b, around); err != nil {
			found[b.ID] = err.Error()
		} else if slices.ContainsFunc(d.local.Table.Processes(), func(p *process.Brick) bool { return p.Path == b.Path }) {
			found[b.ID] = "the brick that was at " + b.Path + " has not stopped yet; try again in a minute"
		} else {
			found[b.ID] = ""
		}
	}
	return found
}

// releaseDirectory frees the ballast of a dropped brick, unless its directory
// is out of reach or another's by now.
func releaseDirectory(b state.Brick) {
	if explicit.Verify(b) == nil {
		_ = storage.Ballast(b.Path).Remove() // The directory is the operator's.
	}
}

func (d *Directories) ownProcesses() (pids []int) {
	for _, p := range d.local.Table.Processes() {
		pids = append(pids, p.PID())
	}
	return pids
}

// FormerBricks reads what directories hold of former bricks.
func (d *Directories) FormerBricks(ctx context.Context, paths []string) map[string]wire.OldBrick {
	found := map[string]wire.OldBrick{}
	for _, path := range paths {
		found[path] = explicit.ReadOldBrick(ctx, path, d.ownProcesses())
	}
	return found
}

// joins reports whether a subvolume is on its way into the volume.
func joins(v state.Volume, subvol state.Subvol) bool {
	return !slices.ContainsFunc(v.Subvols, func(s state.Subvol) bool { return s.Name == subvol.Name })
}
