package lvm

import (
	"encoding/hex"
	"math"
	"math/bits"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/state"
)

const (
	// ExtentSize is the unit of sizes and claims.
	ExtentSize = 4 * storage.MiB
	// MinSize is the size of the smallest brick.
	MinSize = storage.MinSize
	// MaxSize bounds a brick together with its snapshot reserve, at 63 TiB. A
	// thin pool's metadata addresses little more in chunks of 256 KiB.
	MaxSize uint64 = 63 << 40

	// A pool gets one extent of metadata for this many of data, up to the
	// most that the kernel can use.
	dataPerMetadata = 200
	maxMetadata     = 4048
)

// layout is the size of a brick's parts, in extents.
type layout struct{ thin, data, metadata uint64 }

// layoutFor reports false if the pool would be larger than MaxSize.
func layoutFor(size, reservePercent uint64) (layout, bool) {
	thin := storage.Units(size, ExtentSize)
	overflow, hundredths := bits.Mul64(thin, max(reservePercent, 100))
	data := storage.Units(hundredths, 100)
	if overflow != 0 || data > MaxSize/ExtentSize {
		return layout{}, false
	}
	return layout{thin, data, metadataFor(data)}, true
}

// metadataFor counts the extents of metadata for so many of data.
func metadataFor(data uint64) uint64 { return min(storage.Units(data, dataPerMetadata), maxMetadata) }

// Claim is exactly what a brick of the given size takes from its volume
// group: the data and the metadata of its thin pool. A percentage under 100
// counts as 100. A pool over MaxSize gives math.MaxUint64, which fits no device.
func Claim(size, reservePercent uint64) uint64 {
	l, ok := layoutFor(size, reservePercent)
	if !ok {
		return math.MaxUint64
	}
	return (l.data + l.metadata) * ExtentSize
}

// Lay rounds b.Size up to whole extents, and fills in LvName, Claim and, if
// it is empty, FSType. b.Size must be within MinSize and MaxSize.
func Lay(b *state.Brick) {
	b.LvName = thinName(b.ID)
	b.Claim = Claim(b.Size, b.ReservePercent)
	b.Size = storage.Units(b.Size, ExtentSize) * ExtentSize
	if b.FSType == "" {
		b.FSType = storage.XFS
	}
}

// Names hold no hyphen, since device-mapper would double it.
func thinName(brick uuid.UUID) string { return "b_" + hex.EncodeToString(brick[:]) }
func poolName(brick uuid.UUID) string { return "tp_" + hex.EncodeToString(brick[:]) }
