package volfile

import (
	"strconv"

	"github.com/bricklayer-storage/bricklayer/state"
)

// reserve is a value of storage.reserve: a percentage if under 100, and otherwise bytes.
type reserve uint64

func (r reserve) String() string { return strconv.FormatUint(uint64(r), 10) }

// reserveOf leaves every brick about 1 MiB at least, since XFS makes no file with
// less than 300 KiB free. ext4 counts 2% of its size, up to 16 MiB, as free although
// no file can have it. A large brick has a percentage, because its file system may
// have yet to grow to the recorded size.
func reserveOf(b state.Brick) reserve {
	const mib = 1 << 20
	switch ext4 := b.FSType == "ext4"; {
	case b.Size == 0:
	case b.Size < 100*mib && ext4:
		return reserve(mib + b.Size/50)
	case b.Size < 100*mib:
		return mib
	case b.Size < 4096*mib && ext4:
		return 4
	}
	return 1
}

// ReserveBytes is the free space at which a brick refuses clients' writes, unless
// storage.reserve is set. capacity is that of its file system.
func ReserveBytes(b state.Brick, capacity uint64) uint64 {
	r := uint64(reserveOf(b))
	if r < 100 {
		return capacity / 100 * r
	}
	return r
}
