package check

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// candidate is a volume that unexplained storage describes.
//
// The newest description decides which bricks belong to it. One that was
// replaced fills no slot there, and stays unexplained. One that only missed
// writes is blamed for them by the others, on their own disks, and heals.
type candidate struct {
	volume state.Volume
	// descriptions holds the descriptions of the volume, newest first.
	descriptions []state.Description
	search
}

func candidates(pool uuid.UUID, found search) []candidate {
	var all []state.Description
	for _, s := range found.strays {
		if s.Description != nil {
			all = append(all, *s.Description)
		}
	}
	// What another pool wrote is from before the disks came here.
	ours := map[uuid.UUID]int{pool: 1}
	slices.SortStableFunc(all, func(a, b state.Description) int {
		return cmp.Or(cmp.Compare(ours[b.Pool], ours[a.Pool]), cmp.Compare(b.Generation, a.Generation), cmp.Compare(b.Revision, a.Revision))
	})
	var list []candidate
	for _, d := range all {
		i := slices.IndexFunc(list, func(c candidate) bool { return c.volume.ID == d.Volume.ID })
		if i < 0 {
			i, list = len(list), append(list, candidate{volume: d.Volume, search: found})
		}
		list[i].descriptions = append(list[i].descriptions, d)
	}
	slices.SortStableFunc(list, func(a, b candidate) int { return cmp.Compare(a.volume.Name, b.volume.Name) })
	return list
}

// storageOf lists what was found with a brick's id. It is one unless disks
// were copied.
func (c candidate) storageOf(brick uuid.UUID) []wire.Stray {
	return slices.DeleteFunc(slices.Clone(c.strays), func(s wire.Stray) bool { return s.ID != brick })
}

func (c candidate) present() api.UnexplainedVolume {
	shown := api.UnexplainedVolume{ID: c.volume.ID, Name: c.volume.Name, Capacity: c.volume.Capacity, Bricks: len(c.volume.Slots())}
	for _, slot := range c.volume.Slots() {
		shown.Found += min(len(c.storageOf(slot.ID)), 1)
	}
	return shown
}

func conflict(format string, args ...any) error {
	return rest.Errorf(http.StatusConflict, format, args...)
}

// adopt writes the records of the bricks, and returns that of the volume, which
// still needs a login. It is stopped, since it may have been started before.
// A volume that is in the pool keeps its login and state, and only regains bricks.
func (c candidate) adopt(change *store.Change, force bool) (state.Volume, error) {
	v := c.volume
	switch existing, taken := change.Volume(v.Name); {
	case taken && existing.ID == v.ID:
		return c.putBack(change, existing, force)
	case taken:
		return v, conflict("another volume is named %s, and a volume cannot be renamed; delete that one first", v.Name)
	}
	records := make([][]state.Brick, len(v.Subvols))
	for i, sv := range v.Subvols {
		var err error
		if records[i], err = c.agreed(sv); err != nil {
			return v, err
		}
	}
	if shown := c.present(); shown.Found < shown.Bricks && !force {
		// One of those may be the only brick to know of a later layout.
		return v, conflict("only %d of the %d bricks of volume %s were found%s. "+
			"Bring the others back, adding their devices with reuse if need be; or force it, if no brick of it was replaced while these were away",
			shown.Found, shown.Bricks, v.Name, c.unsearchedNote())
	}
	v.State, v.Generation, v.Subvols = state.Stopped, change.Pool().Generation, slices.Clone(v.Subvols)
	for i := range v.Subvols {
		if err := c.adoptSubvol(change, &v.Subvols[i], records[i]); err != nil {
			return v, err
		}
	}
	return v, nil
}

func (c candidate) unsearchedNote() string {
	if len(c.unsearched) == 0 {
		return ""
	}
	return " (" + strings.Join(c.unsearched, "; ") + ")"
}

// agreed returns the records of a subvolume's bricks, if a quorum of them
// describes it as being made of just those.
func (c candidate) agreed(sv state.Subvol) ([]state.Brick, error) {
	var records []state.Brick
	agrees := map[uuid.UUID]bool{}
	for _, d := range c.descriptions {
		if slices.EqualFunc(d.Bricks, sv.Slots, func(b state.Brick, s state.Slot) bool { return b.ID == s.ID }) {
			agrees[d.BrickID] = true
			if records == nil {
				records = d.Bricks
			}
		}
	}
	answers := transaction.Suppose(records, func(b state.Brick) (wire.BrickReport, error) {
		return wire.BrickReport{Provisioned: agrees[b.ID] && !b.Abandoned}, nil
	})
	// Any brick can tell the layout. Whether its data is good stays
	// as the volume's record and the other bricks' marks have it.
	plain := state.Subvol{Kind: sv.Kind, Redundancy: sv.Redundancy}
	for _, slot := range sv.Slots {
		plain.Slots = append(plain.Slots, state.Slot{Name: slot.Name, BrickRef: slot.BrickRef})
	}
	if group := transaction.Group(plain, answers, transaction.Stored); !group.Quorate() {
		return nil, conflict(
			"%d of the %d bricks of subvolume %s agree on it, and it takes %d%s. Bring the others back, adding their devices with reuse if need be",
			group.Up(), len(sv.Slots), sv.Name, group.Needed(), c.unsearchedNote())
	}
	return records, nil
}

// adoptSubvol records every brick as provisioned. One that turns out to be gone
// is then rebuilt as a replacement, and never made empty beside the others.
func (c candidate) adoptSubvol(change *store.Change, sv *state.Subvol, records []state.Brick) error {
	sv.Slots = slices.Clone(sv.Slots)
	devices := change.Devices()
	for i, b := range records {
		b.Provisioned = true
		found := c.storageOf(b.ID)
		own := slices.IndexFunc(devices, func(dev state.Device) bool { return dev.ID == b.DeviceID && !dev.Preparing })
		var err error
		switch {
		case b.Abandoned || (len(found) == 0 && own < 0):
			change.Put(state.Brick{
				BrickRef: b.BrickRef, VolumeID: b.VolumeID, VolumeName: b.VolumeName, Host: b.Host, Path: b.Path,
				Provisioner: b.Provisioner, FSType: b.FSType, Size: b.Size, ReservePercent: b.ReservePercent, Provisioned: true, Abandoned: true,
			})
			continue
		case len(found) == 0:
			// It may yet turn up there.
			b = locate(change.Snapshot, b, devices[own])
		default:
			if b, err = placeFound(change, b, found); err != nil {
				return err
			}
		}
		// Its file system may be short of a size that it was told to grow to.
		b.Growing = true
		if err := record(change, b); err != nil {
			return err
		}
		sv.Slots[i].BrickRef = b.BrickRef
	}
	return nil
}

func record(c *store.Change, b state.Brick) error {
	if err := unrecorded(c, b.ID); err != nil {
		return err
	}
	if _, dropped := c.Removal(b.BrickRef); dropped {
		return conflict("brick %s is being removed; repeat the request when it is gone", b.ID)
	}
	c.Keep(state.Removal{Brick: b})
	if err := transaction.AddBrick(c, b); err != nil {
		return conflict("brick %s on %s: %v; discard other storage there first", b.ID, peerName(c.Snapshot, b.PeerID), err)
	}
	return nil
}

// placeFound puts a brick where its storage is now.
func placeFound(c *store.Change, b state.Brick, found []wire.Stray) (state.Brick, error) {
	if len(found) > 1 {
		return b, conflict("brick %s was found both on %s and on %s; discard the copy that is out of date",
			b.ID, peerName(c.Snapshot, found[0].PeerID), peerName(c.Snapshot, found[1].PeerID))
	}
	dev, err := explain(c, found[0])
	if err != nil {
		return b, err
	}
	c.Put(dev)
	b.Claim = max(b.Claim, found[0].Size)
	return locate(c.Snapshot, b, dev), nil
}
