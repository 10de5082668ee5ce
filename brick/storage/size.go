package storage

// MiB is one mebibyte.
const MiB uint64 = 1 << 20

// MinSize is the size of the smallest brick.
const MinSize = 20 * MiB

// The values of state.Brick.FSType.
const (
	XFS  = "xfs"
	Ext4 = "ext4"
)

// minXFS is the least that mkfs.xfs formats.
const minXFS = 300 * MiB

// FSTypeFor chooses the file system for a new brick of the given size.
func FSTypeFor(size uint64) string {
	if size < minXFS {
		return Ext4
	}
	return XFS
}

// Units is the number of whole units that it takes to hold size.
func Units(size, unit uint64) uint64 {
	return size/unit + min(size%unit, 1)
}
