package volume

import (
	"cmp"
	"math"
	"math/bits"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/internal/size"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
)

const (
	// maxBricks bounds a volume. A create or a delete touches up to three
	// records a brick, and must fit in one commit.
	maxBricks  = 1024
	maxReplica = 16
	// maxDisperseData is the most that GlusterFS's erasure code handles.
	maxDisperseData  = 16
	maxReserveFactor = 100
)

// shapeOf reads the counts and sizes of a request.
func shapeOf(req api.VolumeCreateRequest) (placement.Shape, error) {
	for _, count := range []struct {
		field string
		value int
	}{
		{"distribute", req.Distribute}, {"replica", req.Replica}, {"arbiter", req.Arbiter},
		{"disperse", req.Disperse}, {"disperse-data", req.DisperseData}, {"disperse-redundancy", req.DisperseRedundancy},
	} {
		if count.value < 0 || count.value > maxBricks {
			return placement.Shape{}, rest.Invalid("field %q is %d; a count cannot be negative, and a volume has at most %d bricks",
				count.field, count.value, maxBricks)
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

func layoutOf(req api.VolumeCreateRequest) (placement.Shape, error) {
	dispersed := req.Disperse > 0 || req.DisperseData > 0 || req.DisperseRedundancy > 0
	switch {
	case dispersed && (req.Replica > 1 || req.Arbiter > 0):
		return placement.Shape{}, rest.Invalid(
			`the "disperse" fields cannot go with "replica" or "arbiter"; choose erasure coding or replication`)
	case dispersed:
		return disperseLayout(req.Disperse, req.DisperseData, req.DisperseRedundancy)
	case req.Arbiter > 1 || (req.Arbiter == 1 && req.Replica != 2):
		return placement.Shape{}, rest.Invalid(
			`field "arbiter" is %d with "replica" %d; the one layout with an arbiter is "replica" 2 and "arbiter" 1`, req.Arbiter, req.Replica)
	case req.Replica > maxReplica:
		return placement.Shape{}, rest.Invalid(`field "replica" is %d; give at most %d`, req.Replica, maxReplica)
	case req.Replica > 1:
		return placement.Shape{Kind: state.Replicate, Width: req.Replica + req.Arbiter}, nil
	}
	return placement.Shape{Kind: state.Distribute, Width: 1}, nil
}

// disperseLayout works out whichever counts were not given.
func disperseLayout(count, data, redundancy int) (placement.Shape, error) {
	switch {
	case count == 0 && (data == 0 || redundancy == 0):
		return placement.Shape{}, rest.Invalid(`give "disperse", or both "disperse-data" and "disperse-redundancy"`)
	case count == 0:
		count = data + redundancy
	case data > 0 && redundancy > 0 && count != data+redundancy:
		return placement.Shape{}, rest.Invalid(
			`field "disperse" is %d, but "disperse-data" and "disperse-redundancy" add up to %d; leave one of the three out`, count, data+redundancy)
	case data > 0:
		redundancy = count - data
	case redundancy == 0:
		// Stripes are fastest when the data count is a power of two.
		redundancy = max(1, count-1<<(bits.Len(uint(count))-1))
	}
	switch {
	case count < 3:
		return placement.Shape{}, rest.Invalid(`field "disperse" comes to %d bricks; give at least 3, or use "replica"`, count)
	case redundancy < 1 || !quorum.Majority(count-redundancy, count):
		return placement.Shape{}, rest.Invalid(
			`field "disperse-redundancy" comes to %d of %d bricks; it must be from 1 to %d, and "disperse-data" the rest`,
			redundancy, count, (count-1)/2)
	case count-redundancy > maxDisperseData:
		return placement.Shape{}, rest.Invalid(`field "disperse-data" comes to %d; give at most %d, and use "distribute" for more bricks`,
			count-redundancy, maxDisperseData)
	}
	return placement.Shape{Kind: state.Disperse, Width: count, Redundancy: redundancy}, nil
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
func sized(s placement.Shape, req api.VolumeCreateRequest) (placement.Shape, error) {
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
		return s, rest.Invalid(`field "size" leaves %s for each of %d data bricks, and the smallest brick is %s; raise it`,
			size.Format(s.BrickSize), data, least)
	case s.BrickSize < storage.MinSize:
		return s, rest.Invalid(`field "size" leaves %s for each brick of %d subvolumes, and the smallest brick is %s; raise "size" or %s %q`,
			size.Format(s.BrickSize), subvols, least, remedy, field)
	}
	if req.Arbiter > 0 {
		s.ArbiterSize = placement.ArbiterSizeFor(s.BrickSize, req.AverageFileSize)
	}
	return s, nil
}
