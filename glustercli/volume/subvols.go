package volume

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bricklayer-storage/bricklayer/api"
)

// groupBricks deals bricks, in order, into subvolumes of the counts in req. The
// last brick of each is its arbiter, if it has one.
func groupBricks(bricks []api.BrickRequest, req api.VolumeCreateRequest) ([]api.SubvolRequest, error) {
	shape, width, err := subvolShape(req, len(bricks))
	if err != nil {
		return nil, err
	}
	if len(bricks)%width != 0 {
		return nil, fmt.Errorf("each subvolume takes %d bricks, so the number of bricks must be a multiple of that, not %d", width, len(bricks))
	}
	var subvols []api.SubvolRequest
	for chunk := range slices.Chunk(bricks, width) {
		subvol := shape
		subvol.Bricks = slices.Clone(chunk)
		if subvol.Arbiter > 0 {
			subvol.Bricks[width-1].Type = api.RequestBrickArbiter
		}
		subvols = append(subvols, subvol)
	}
	return subvols, nil
}

// subvolShape returns a subvolume without its bricks, and how many it takes.
func subvolShape(req api.VolumeCreateRequest, total int) (shape api.SubvolRequest, width int, err error) {
	counts := []int{req.Replica, req.Arbiter, req.Disperse, req.DisperseData, req.DisperseRedundancy}
	dispersed := req.Disperse > 0 || req.DisperseData > 0 || req.DisperseRedundancy > 0
	switch {
	case slices.Min(counts) < 0:
		return shape, 0, errors.New("a count of bricks cannot be negative")
	case slices.Max(counts) > total:
		return shape, 0, fmt.Errorf("a count of %d needs more bricks than the %d listed", slices.Max(counts), total)
	case dispersed && (req.Replica > 1 || req.Arbiter > 0):
		return shape, 0, errors.New("a volume is either replicated or dispersed: drop the flags of one of the two")
	case req.Arbiter > 0 && (req.Replica != 2 || req.Arbiter != 1):
		return shape, 0, errors.New("an arbiter is not counted as a replica: write --replica 2 --arbiter 1")
	case req.Replica > 1:
		return api.SubvolRequest{Type: api.RequestSubvolReplicate, Replica: req.Replica, Arbiter: req.Arbiter}, req.Replica + req.Arbiter, nil
	case !dispersed:
		return api.SubvolRequest{Type: api.RequestSubvolDistribute}, 1, nil
	case req.Disperse > 0:
		width = req.Disperse
	case req.DisperseData > 0 && req.DisperseRedundancy > 0:
		width = req.DisperseData + req.DisperseRedundancy
	default:
		width = total
	}
	return api.SubvolRequest{
		Type:               api.RequestSubvolDisperse,
		DisperseCount:      width,
		DisperseData:       req.DisperseData,
		DisperseRedundancy: req.DisperseRedundancy,
	}, width, nil
}
