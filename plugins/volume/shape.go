package volume

import (
	"cmp"
	"math"
	"math/bits"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/internal/size"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

const (
	// maxBricks bounds a volume. A create or a delete touches up to three
	// records a brick, and must fit in one commit.
	maxBricks  = 1024
	maxReplica = 16
	// maxDisperseData is the most that GlusterFS's erasure code handles.
	maxDisperseData  = 16
	maxReserveFactor = 100

	// An arbiter holds no contents, only arbiterBytesPerFile for each file.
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
	return transaction.Group(s.Subvol(), nil, transaction.Serving).Needed()
}

// SizeOf is the size of the brick in a subvolume's given slot.
func (s Shape) SizeOf(slot int) uint64 {
	if slot == s.Width-1 && s.ArbiterSize > 0 {
		return s.ArbiterSize
	}
	return s.BrickSize
}

// shapeOf reads the counts and sizes of a request.
func shapeOf(req api.VolumeCreateRequest) (Shape, error) {
	for _, count := range []struct {
		field string
		value int
	}{
		{"distribute", req.Distribute}, {"replica", req.Replica}, {"arbiter", req.Arbiter},
		{"disperse", req.Disperse}, {"disperse-data", req.DisperseData}, {"disperse-redundancy", req.DisperseRedundancy},
	} {
		if count.value < 0 || count.value > maxBricks {
			return Shape{}, rest.Invalid("field %q is %d; a count cannot be negative, and a volume has at most %d bricks", count.field, count.value, maxBricks)
		}
	}
	s, err := layoutOf(req)
	if err != nil {
		return s, err
	}
	if s.ReservePercent, err = reserveOf(req); err != nil {
		return s, err
	}
	return sized(s, req)
}

func layoutOf(req api.VolumeCreateRequest) (Shape, error) {
	dispersed := req.Disperse > 0 || req.DisperseData > 0 || req.DisperseRedundancy > 0
	switch {
	case dispersed && (req.Replica > 1 || req.Arbiter > 0):
		return Shape{}, rest.Invalid(`the "disperse" fields cannot go with "replica" or "arbiter"; choose erasure coding or replication`)
	case dispersed:
		return disperseLayout(req.Disperse, req.DisperseData, req.DisperseRedundancy)
	case req.Arbiter > 1 || (req.Arbiter == 1 && req.Replica != 2):
		return Shape{}, rest.Invalid(`field "arbiter" is %d with "replica" %d; the one layout with an arbiter is "replica" 2 and "arbiter" 1`, req.Arbiter, req.Replica)
	case req.Replica > maxReplica:
		return Shape{}, rest.Invalid(`field "replica" is %d; give at most %d`, req.Replica, maxReplica)
	case req.Replica > 1:
		return Shape{Kind: state.Replicate, Width: req.Replica + req.Arbiter}, nil
	}
	return Shape{Kind: state.Distribute, Width: 1}, nil
}

// disperseLayout works out whichever counts were not given.
func disperseLayout(count, data, redundancy int) (Shape, error) {
	switch {
	case count == 0 && (data == 0 || redundancy == 0):
		return Shape{}, rest.Invalid(`give "disperse", or both "disperse-data" and "disperse-redundancy"`)
	case count == 0:
		count = data + redundancy
	case data > 0 && redundancy > 0 && count != data+redundancy:
		return Shape{}, rest.Invalid(`field "disperse" is %d, but "disperse-data" and "disperse-redundancy" add up to %d; leave one of the three out`, count, data+redundancy)
	case data > 0:
		redundancy = count - data
	case redundancy == 0:
		// Stripes are fastest when the data count is a power of two.
		redundancy = max(1, count-1<<(bits.Len(uint(count))-1))
	}
	switch {
	case count < 3:
		return Shape{}, rest.Invalid(`field "disperse" comes to %d bricks; give at least 3, or use "replica"`, count)
	case redundancy < 1 || 2*redundancy >= count:
		return Shape{}, rest.Invalid(`field "disperse-redundancy" comes to %d of %d bricks; it must be from 1 to %d, and "disperse-data" the rest`, redundancy, count, (count-1)/2)
	case count-redundancy > maxDisperseData:
		return Shape{}, rest.Invalid(`field "disperse-data" comes to %d; give at most %d, and use "distribute" for more bricks`, count-redundancy, maxDisperseData)
	}
	return Shape{Kind: state.Disperse, Width: count, Redundancy: redundancy}, nil
}

func reserveOf(req api.VolumeCreateRequest) (percent uint64, err error) {
	factor := cmp.Or(req.SnapshotReserveFactor, 1)
	if factor < 1 || factor > maxReserveFactor {
		return 0, rest.Invalid(`field "snapshot-reserve-factor" is %v; give a number from 1 to %d`, factor, maxReserveFactor)
	}
	if !req.Snapshot {
		return 100, nil
	}
	// Rounding comes first because 1.1 times 100 is a little over 110.
	return storage.Units(uint64(math.Round(factor*1e6)), 1e4), nil
}

// sized divides the request's size among the bricks, rounding up.
func sized(s Shape, req api.VolumeCreateRequest) (Shape, error) {
	least := size.Format(storage.MinSize)
	if req.Size < storage.MinSize {
		return s, rest.Invalid(`field "size" is %d bytes; give at least %s (%d bytes)`, req.Size, least, storage.MinSize)
	}
	// column is what one brick of each subvolume must hold between them.
	data := uint64(s.Subvol().DataBricks())
	column := storage.Units(req.Size, data)
	subvols, field, remedy := uint64(max(req.Distribute, 1)), "distribute", "lower"
	if req.MaxBrickSize != 0 {
		if req.MaxBrickSize < storage.MinSize {
			return s, rest.Invalid(`field "max-brick-size" is %d bytes; give at least %s`, req.MaxBrickSize, least)
		}
		if n := storage.Units(column, req.MaxBrickSize); n > subvols {
			subvols, field, remedy = n, "max-brick-size", "raise"
		}
	}
	if subvols > uint64(maxBricks/s.Width) {
		return s, rest.Invalid(`field %q makes %d bricks, and a volume has at most %d; %s it`, field, subvols*uint64(s.Width), maxBricks, remedy)
	}
	s.Subvols, s.BrickSize = int(subvols), storage.Units(column, subvols)
	switch {
	case s.BrickSize < storage.MinSize && subvols == 1:
		return s, rest.Invalid(`field "size" leaves %s for each of %d data bricks, and the smallest brick is %s; raise it`, size.Format(s.BrickSize), data, least)
	case s.BrickSize < storage.MinSize:
		return s, rest.Invalid(`field "size" leaves %s for each brick of %d subvolumes, and the smallest brick is %s; raise "size" or %s %q`,
			size.Format(s.BrickSize), subvols, least, remedy, field)
	}
	if req.Arbiter > 0 {
		s.ArbiterSize = ArbiterSizeFor(s.BrickSize, req.AverageFileSize)
	}
	return s, nil
}

// ArbiterSizeFor is the size of the arbiter beside data bricks of a given size.
func ArbiterSizeFor(brickSize, averageFileSize uint64) uint64 {
	files := storage.Units(brickSize, max(cmp.Or(averageFileSize, defaultFileSize), arbiterBytesPerFile))
	return min(brickSize, max(min(files, brickSize/arbiterBytesPerFile)*arbiterBytesPerFile, minArbiterSize))
}
