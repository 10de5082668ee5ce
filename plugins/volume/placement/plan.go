// Package placement decides on which devices new bricks go, or says why there is no
// place for them. It is pure: the same input gives the same plan.
package placement

import (
	"slices"

	"github.com/bricklayer-storage/bricklayer/state"
)

// ClaimFunc gives what a brick takes from a device, or math.MaxUint64 if the
// provisioner cannot make one so large.
type ClaimFunc func(p state.Provisioner, bytes, reservePercent uint64) uint64

// Request asks for the bricks of whole subvolumes.
type Request struct {
	// Volume is the name by which a refusal calls it.
	Volume string
	Shape  Shape
	Filter Filter
	// NoDeferral forbids bricks on offline peers and failed devices.
	NoDeferral bool
	Claim      ClaimFunc
}

// Fits reports whether there is a placement, if need be with bricks on failed devices.
func Fits(req Request, candidates []Candidate) bool {
	p, _ := problemOf(req, candidates)
	return p.place() != nil
}

// Plan returns the device of each slot of each subvolume. Its error is a
// *FilterError or a *NoPlaceError.
func Plan(req Request, candidates []Candidate) ([][]state.Device, error) {
	if err := req.Filter.check(candidates); err != nil {
		return nil, err
	}
	working := make([]Candidate, len(candidates))
	for i, s := range candidates {
		working[i] = s.working()
	}
	p, devices := problemOf(req, working)
	placed := p.place()
	if placed == nil && slices.ContainsFunc(candidates, func(s Candidate) bool { return len(s.Failed) > 0 }) {
		// As a last resort a brick waits for a failed device, as it would for an offline peer.
		p, devices = problemOf(req, candidates)
		placed = p.place()
	}
	if placed == nil {
		return nil, req.refusal(candidates)
	}
	chosen := make([][]state.Device, len(placed))
	for i, row := range placed {
		for _, bin := range row {
			chosen[i] = append(chosen[i], devices[bin])
		}
	}
	return chosen, nil
}

// problemOf also returns the device that each bin stands for.
func problemOf(req Request, candidates []Candidate) (problem, []state.Device) {
	s := req.Shape
	// An arbiter is the last slot and the only deferrable one, so a data brick is
	// never deferred in its place.
	p := problem{subvols: s.Subvols, slots: [classes]int{required: s.Needed(), deferrable: s.Width - s.Needed()}}
	var devices []state.Device
	zones := map[string]int{}
	for _, c := range candidates {
		if req.Filter.Excludes(c.Peer) != "" || (!c.Online && req.NoDeferral) {
			continue
		}
		domain := c.Peer.FailureDomain()
		if _, ok := zones[domain]; !ok {
			zones[domain] = len(zones)
		}
		for _, d := range c.Devices {
			if !req.Filter.allows(d) || (c.Failed.has(d) && req.NoDeferral) {
				continue
			}
			devices = append(devices, d)
			p.bins = append(p.bins, bin{
				zone: zones[domain], online: c.Online && !c.Failed.has(d),
				free: d.Free(), releasing: d.PendingRelease, bricks: d.Bricks,
				claim: [classes]uint64{
					required:   req.Claim(d.Provisioner, s.BrickSize, s.ReservePercent),
					deferrable: req.Claim(d.Provisioner, s.SizeOf(s.Width-1), s.ReservePercent),
				},
			})
		}
	}
	p.zones = len(zones)
	return p, devices
}
