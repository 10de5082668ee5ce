package placement

import (
	"cmp"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
)

// An arbiter holds no contents, only arbiterBytesPerFile for each file.
const (
	arbiterBytesPerFile = 4 << 10
	minArbiterSize      = 100 * storage.MiB
	defaultFileSize     = 64 << 10
)

// Shape is a number of like subvolumes, and the sizes of their bricks.
type Shape struct {
	Kind    state.SubvolKind
	Subvols int
	// Width is the number of bricks in a subvolume, the arbiter included.
	Width      int
	Redundancy int
	BrickSize  uint64
	// ArbiterSize is 0 if there is no arbiter.
	ArbiterSize    uint64
	ReservePercent uint64
}

// Subvol returns a subvolume of the shape, with no names and no bricks.
func (s Shape) Subvol() state.Subvol {
	sv := state.Subvol{Kind: s.Kind, Redundancy: s.Redundancy, Slots: make([]state.Slot, s.Width)}
	sv.Slots[s.Width-1].Arbiter = s.ArbiterSize > 0
	return sv
}

// Needed is the number of a subvolume's bricks that must be online.
func (s Shape) Needed() int {
	return quorum.Rule{AtLeast: s.Subvol().DataBricks()}.Needed(s.Width)
}

// SizeOf is the size of the brick in a subvolume's given slot.
func (s Shape) SizeOf(slot int) uint64 {
	if slot == s.Width-1 && s.ArbiterSize > 0 {
		return s.ArbiterSize
	}
	return s.BrickSize
}

// ArbiterSizeFor is the size of the arbiter beside data bricks of a given size.
func ArbiterSizeFor(brickSize, averageFileSize uint64) uint64 {
	files := storage.Units(brickSize, max(cmp.Or(averageFileSize, defaultFileSize), arbiterBytesPerFile))
	return min(brickSize, max(min(files, brickSize/arbiterBytesPerFile)*arbiterBytesPerFile, minArbiterSize))
}
