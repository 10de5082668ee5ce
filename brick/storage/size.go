package storage

// MiB is one mebibyte.
const MiB uint64 = 1 << 20

// MinSize is the size of the smallest brick.
const MinSize = 20 * MiB

// The values of state.Brick.FSType. Every new brick is XFS: ext4 has one block
// for all of a file's attributes, and a replica's blame may not fit in it.
const (
	XFS  = "xfs"
	Ext4 = "ext4"
)

// Units is the number of whole units that it takes to hold size.
func Units(size, unit uint64) uint64 {
	return size/unit + min(size%unit, 1)
}
