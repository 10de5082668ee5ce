package loop

import (
	"math"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/state"
)

const (
	// ExtentSize is the unit of sizes and claims.
	ExtentSize = storage.MiB
	// MinSize is the size of the smallest brick.
	MinSize = storage.MinSize
	// MaxSize is the size of the largest brick, 1 PiB. The file system that
	// holds the images may have a lower limit: ext4's is 16 TiB.
	MaxSize uint64 = 1 << 50
)

// Claim is what a brick of the given size takes from its device. An image has
// no snapshot reserve, so the percentage is ignored. A size over MaxSize gives
// math.MaxUint64, which fits no device.
func Claim(size, _ uint64) uint64 {
	if size > MaxSize {
		return math.MaxUint64
	}
	return storage.Units(size, ExtentSize) * ExtentSize
}

// Lay rounds b.Size up to whole extents, and fills in LvName, Claim and, if
// it is empty, FSType. b.Size must be within MinSize and MaxSize.
func Lay(b *state.Brick) {
	b.LvName = b.ID.String()
	b.Claim = Claim(b.Size, b.ReservePercent)
	b.Size = b.Claim
	if b.FSType == "" {
		b.FSType = storage.XFS
	}
}
