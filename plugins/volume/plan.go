package volume

import (
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
)

// Candidate is a peer as the planner sees it.
type Candidate struct {
	Peer    state.Peer
	Online  bool
	Devices []state.Device
	Failed  FailedDevices
}

// working returns the candidate without its failed devices.
func (s Candidate) working() Candidate {
	s.Devices = slices.DeleteFunc(slices.Clone(s.Devices), s.Failed.has)
	return s
}

// failure describes the first of its failed devices that f admits, or is empty.
func (s Candidate) failure(f Filter) string {
	for _, d := range s.Devices {
		if s.Failed.has(d) && f.admits(d) {
			return fmt.Sprintf("has a failed device, %s (%s)", d.Path, s.Failed[d.ID])
		}
	}
	return ""
}

// Filter narrows the devices that a request may use. Its zero value allows all.
type Filter struct {
	Provisioner              state.Provisioner
	LimitPeers, ExcludePeers []uuid.UUID
	LimitZones, ExcludeZones []string
}

// check refuses a list that names no peer: a misspelt exclusion must not
// quietly exclude nothing.
func (f Filter) check(candidates []Candidate) error {
	for _, list := range []struct {
		field string
		peers []uuid.UUID
		zones []string
	}{
		{field: "limit-peers", peers: f.LimitPeers}, {field: "exclude-peers", peers: f.ExcludePeers},
		{field: "limit-zones", zones: f.LimitZones}, {field: "exclude-zones", zones: f.ExcludeZones},
	} {
		for _, id := range list.peers {
			if !slices.ContainsFunc(candidates, func(s Candidate) bool { return s.Peer.ID == id }) {
				return rest.Invalid("field %q has %s, which is not a peer of this pool; GET /v1/peers lists the ids", list.field, id)
			}
		}
		for _, zone := range list.zones {
			if !slices.ContainsFunc(candidates, func(s Candidate) bool { return s.Peer.FailureDomain() == zone }) {
				return rest.Invalid("field %q has %q, and no peer is in that zone; GET /v1/peers shows each peer's zone", list.field, zone)
			}
		}
	}
	return nil
}

// Excludes says why a peer may get no brick, or returns "".
func (f Filter) Excludes(p state.Peer) string {
	switch {
	case p.Joining:
		return "is still joining the pool"
	case p.Leaving:
		return "is leaving the pool"
	case p.Maintenance:
		return "is in maintenance"
	case p.Draining:
		return "is being drained"
	case slices.Contains(f.ExcludePeers, p.ID):
		return `is in "exclude-peers"`
	case len(f.LimitPeers) > 0 && !slices.Contains(f.LimitPeers, p.ID):
		return `is not in "limit-peers"`
	case slices.Contains(f.ExcludeZones, p.FailureDomain()):
		return `is in a zone of "exclude-zones"`
	case len(f.LimitZones) > 0 && !slices.Contains(f.LimitZones, p.FailureDomain()):
		return `is in no zone of "limit-zones"`
	}
	return ""
}

func (f Filter) admits(d state.Device) bool {
	return !d.Preparing && !d.Disabled && !d.Draining && (f.Provisioner == "" || f.Provisioner == d.Provisioner)
}

// Plan returns the device of each slot of each subvolume, or a 400 that says
// why there is no placement. The same input gives the same plan.
func Plan(o createSpec, candidates []Candidate) ([][]state.Device, error) {
	if err := o.filter.check(candidates); err != nil {
		return nil, err
	}
	working := make([]Candidate, len(candidates))
	for i, s := range candidates {
		working[i] = s.working()
	}
	p, devices := problemOf(o, working)
	placed := p.place()
	if placed == nil && slices.ContainsFunc(candidates, func(s Candidate) bool { return len(s.Failed) > 0 }) {
		// As a last resort a brick waits for a failed device, as it would for an offline peer.
		p, devices = problemOf(o, candidates)
		placed = p.place()
	}
	if placed == nil {
		return nil, refusal(o, candidates)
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
func problemOf(o createSpec, candidates []Candidate) (problem, []state.Device) {
	s := o.shape
	// An arbiter is the last slot and the only deferrable one, so a data brick is
	// never deferred in its place.
	p := problem{subvols: s.Subvols, slots: [classes]int{required: s.Needed(), deferrable: s.Width - s.Needed()}}
	var devices []state.Device
	zones := map[string]int{}
	for _, c := range candidates {
		if o.filter.Excludes(c.Peer) != "" || (!c.Online && o.noDeferral) {
			continue
		}
		domain := c.Peer.FailureDomain()
		if _, ok := zones[domain]; !ok {
			zones[domain] = len(zones)
		}
		for _, d := range c.Devices {
			if !o.filter.admits(d) || (c.Failed.has(d) && o.noDeferral) {
				continue
			}
			devices = append(devices, d)
			p.bins = append(p.bins, bin{
				zone: zones[domain], online: c.Online && !c.Failed.has(d),
				free: d.Free(), releasing: d.PendingRelease, bricks: d.Bricks,
				claim: [classes]uint64{
					required:   claimOf(d.Provisioner, s.BrickSize, s.ReservePercent),
					deferrable: claimOf(d.Provisioner, s.SizeOf(s.Width-1), s.ReservePercent),
				},
			})
		}
	}
	p.zones = len(zones)
	return p, devices
}
