package volume

import (
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
)

// site is a peer as the planner sees it.
type site struct {
	peer    state.Peer
	online  bool
	devices []state.Device
	failed  failures
}

// working returns the site without its failed devices.
func (s site) working() site {
	s.devices = slices.DeleteFunc(slices.Clone(s.devices), s.failed.has)
	return s
}

// failure describes the first of its failed devices that f admits, or is empty.
func (s site) failure(f filter) string {
	for _, d := range s.devices {
		if s.failed.has(d) && f.admits(d) {
			return fmt.Sprintf("has a failed device, %s (%s)", d.Path, s.failed[d.ID])
		}
	}
	return ""
}

// filter narrows the devices that a request may use. Its zero value allows all.
type filter struct {
	provisioner              state.Provisioner
	limitPeers, excludePeers []uuid.UUID
	limitZones, excludeZones []string
}

// check refuses a list that names no peer: a misspelt exclusion must not
// quietly exclude nothing.
func (f filter) check(sites []site) error {
	for _, list := range []struct {
		field string
		peers []uuid.UUID
		zones []string
	}{
		{field: "limit-peers", peers: f.limitPeers}, {field: "exclude-peers", peers: f.excludePeers},
		{field: "limit-zones", zones: f.limitZones}, {field: "exclude-zones", zones: f.excludeZones},
	} {
		for _, id := range list.peers {
			if !slices.ContainsFunc(sites, func(s site) bool { return s.peer.ID == id }) {
				return rest.Invalid("field %q has %s, which is not a peer of this pool; GET /v1/peers lists the ids", list.field, id)
			}
		}
		for _, zone := range list.zones {
			if !slices.ContainsFunc(sites, func(s site) bool { return s.peer.FailureDomain() == zone }) {
				return rest.Invalid("field %q has %q, and no peer is in that zone; GET /v1/peers shows each peer's zone", list.field, zone)
			}
		}
	}
	return nil
}

// bars says why a peer may get no brick, or returns "".
func (f filter) bars(p state.Peer) string {
	switch {
	case p.Joining:
		return "is still joining the pool"
	case p.Leaving:
		return "is leaving the pool"
	case p.Maintenance:
		return "is in maintenance"
	case p.Draining:
		return "is being drained"
	case slices.Contains(f.excludePeers, p.ID):
		return `is in "exclude-peers"`
	case len(f.limitPeers) > 0 && !slices.Contains(f.limitPeers, p.ID):
		return `is not in "limit-peers"`
	case slices.Contains(f.excludeZones, p.FailureDomain()):
		return `is in a zone of "exclude-zones"`
	case len(f.limitZones) > 0 && !slices.Contains(f.limitZones, p.FailureDomain()):
		return `is in no zone of "limit-zones"`
	}
	return ""
}

func (f filter) admits(d state.Device) bool {
	return !d.Preparing && !d.Disabled && !d.Draining && (f.provisioner == "" || f.provisioner == d.Provisioner)
}

// plan returns the device of each slot of each subvolume, or a 400 that says
// why there is no placement. The same input gives the same plan.
func plan(o order, sites []site) ([][]state.Device, error) {
	if err := o.filter.check(sites); err != nil {
		return nil, err
	}
	working := make([]site, len(sites))
	for i, s := range sites {
		working[i] = s.working()
	}
	p, devices := problemOf(o, working)
	placed := p.place()
	if placed == nil && slices.ContainsFunc(sites, func(s site) bool { return len(s.failed) > 0 }) {
		// As a last resort a brick waits for a failed device, as it would for an offline peer.
		p, devices = problemOf(o, sites)
		placed = p.place()
	}
	if placed == nil {
		return nil, refusal(o, sites)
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
func problemOf(o order, sites []site) (problem, []state.Device) {
	s := o.shape
	// An arbiter is the last slot and the only loose one, so a data brick is
	// never deferred in its place.
	p := problem{subvols: s.subvols, slots: [classes]int{firm: s.needed(), loose: s.width - s.needed()}}
	var devices []state.Device
	zones := map[string]int{}
	for _, site := range sites {
		if o.filter.bars(site.peer) != "" || (!site.online && o.noDeferral) {
			continue
		}
		domain := site.peer.FailureDomain()
		if _, ok := zones[domain]; !ok {
			zones[domain] = len(zones)
		}
		for _, d := range site.devices {
			if !o.filter.admits(d) || (site.failed.has(d) && o.noDeferral) {
				continue
			}
			devices = append(devices, d)
			p.bins = append(p.bins, bin{
				zone: zones[domain], online: site.online && !site.failed.has(d),
				free: d.Free(), releasing: d.PendingRelease, bricks: d.Bricks,
				claim: [classes]uint64{
					firm:  claimOf(d.Provisioner, s.brickSize, s.reservePercent),
					loose: claimOf(d.Provisioner, s.sizeOf(s.width-1), s.reservePercent),
				},
			})
		}
	}
	p.zones = len(zones)
	return p, devices
}
