package volume

import (
	"math"
	"slices"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/draft"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// dataBrickSize is the size of a subvolume's smallest data brick, or 0 if one
// of its bricks has no size that the pool knows.
func dataBrickSize(snap *store.Snapshot, sv state.Subvol) uint64 {
	least := uint64(math.MaxUint64)
	for _, slot := range sv.Slots {
		if b, _ := snap.Brick(slot.BrickRef); !slot.Arbiter || b.Size == 0 {
			least = min(least, b.Size)
		}
	}
	return least
}

// placedSubvols lists the subvolumes whose size is the pool's to choose.
func placedSubvols(snap *store.Snapshot, v state.Volume) []state.Subvol {
	return slices.DeleteFunc(slices.Clone(v.Subvols), func(sv state.Subvol) bool { return v.Capacity == 0 || dataBrickSize(snap, sv) == 0 })
}

// grow shares an increase evenly among the subvolumes that the pool placed.
// What earlier rounding gave them counts, so that many small steps claim no
// more than one large one.
func grow(c *store.Change, v *state.Volume, increase uint64) error {
	subvols := placedSubvols(c.Snapshot, *v)
	if len(subvols) == 0 {
		return rest.Invalid(`the bricks of volume %s are directories that the pool did not make; grow their file systems, or add "bricks"`,
			v.Name)
	}
	var held, columns uint64
	for _, sv := range subvols {
		columns += uint64(sv.DataBricks())
		held += uint64(sv.DataBricks()) * dataBrickSize(c.Snapshot, sv)
	}
	v.Capacity += increase
	step := storage.Units(v.Capacity-min(held, v.Capacity), columns)
	for _, sv := range subvols {
		data := dataBrickSize(c.Snapshot, sv) + step
		for _, slot := range sv.Slots {
			target := data
			if slot.Arbiter {
				target = placement.ArbiterSizeFor(data, v.AverageFileSize)
			}
			if err := draft.Grow(c, *v, slot.BrickRef, target); err != nil {
				return err
			}
		}
	}
	c.Put(*v)
	return nil
}
