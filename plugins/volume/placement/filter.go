package placement

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
)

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
			if !slices.ContainsFunc(candidates, func(c Candidate) bool { return c.Peer.ID == id }) {
				return &FilterError{Field: list.field, Peer: id}
			}
		}
		for _, zone := range list.zones {
			if !slices.ContainsFunc(candidates, func(c Candidate) bool { return c.Peer.FailureDomain() == zone }) {
				return &FilterError{Field: list.field, Zone: zone}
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

func (f Filter) allows(d state.Device) bool {
	return !d.Preparing && !d.Disabled && !d.Draining && (f.Provisioner == "" || f.Provisioner == d.Provisioner)
}

// Limits is the filter as a postponed move records it.
func (f Filter) Limits() state.Limits {
	return state.Limits{LimitPeers: f.LimitPeers, ExcludePeers: f.ExcludePeers, LimitZones: f.LimitZones, ExcludeZones: f.ExcludeZones}
}

// FilterError is a list of a Filter that has an entry which matches no peer.
type FilterError struct {
	// Field is the list's name in the API.
	Field string
	// The entry is Peer in a list of peers, and Zone in one of zones.
	Peer uuid.UUID
	Zone string
}

func (e *FilterError) Error() string {
	if strings.HasSuffix(e.Field, "-zones") {
		return fmt.Sprintf("field %q has %q, and no peer is in that zone; GET /v1/peers shows each peer's zone", e.Field, e.Zone)
	}
	return fmt.Sprintf("field %q has %s, which is not a peer of this pool; GET /v1/peers lists the ids", e.Field, e.Peer)
}
