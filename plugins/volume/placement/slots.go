package placement

import (
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
)

// SlotRequest asks for bricks to go beside those of a subvolume.
type SlotRequest struct {
	Subvol string
	// Sizes has one entry a brick. Only the last may differ: it is an arbiter's.
	Sizes          []uint64
	ReservePercent uint64
	Claim          ClaimFunc
	Filter         Filter
	// TakenZones holds the zones of the bricks that stay.
	TakenZones []string
	// Broken devices are never used, and avoided ones only if no other will do.
	Broken, Avoided []uuid.UUID
}

// PlanSlots returns a device for each brick, on online peers only: a deferred
// brick would mend nothing. Its error is a *FilterError or a *NoPlaceError.
func PlanSlots(req SlotRequest, candidates []Candidate) ([]state.Device, error) {
	if err := req.Filter.check(candidates); err != nil {
		return nil, err
	}
	for _, barred := range [][]uuid.UUID{slices.Concat(req.Broken, req.Avoided), req.Broken} {
		whole := Request{Filter: req.Filter, NoDeferral: true, Claim: req.Claim, Shape: Shape{
			Kind: state.Replicate, Subvols: 1, Width: len(req.Sizes),
			BrickSize: req.Sizes[0], ArbiterSize: req.Sizes[len(req.Sizes)-1], ReservePercent: req.ReservePercent,
		}}
		p, devices := problemOf(whole, req.open(candidates, barred))
		p.slots = [classes]int{required: len(req.Sizes) - 1, deferrable: 1}
		if placed := p.place(); placed != nil {
			var chosen []state.Device
			for _, bin := range placed[0] {
				chosen = append(chosen, devices[bin])
			}
			return chosen, nil
		}
	}
	return nil, req.refusal(candidates)
}

func (req SlotRequest) open(candidates []Candidate, barred []uuid.UUID) []Candidate {
	var open []Candidate
	for _, c := range candidates {
		if !slices.Contains(req.TakenZones, c.Peer.FailureDomain()) {
			c.Devices = slices.DeleteFunc(slices.Clone(c.Devices), func(d state.Device) bool { return slices.Contains(barred, d.ID) })
			open = append(open, c)
		}
	}
	return open
}
