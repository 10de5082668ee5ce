package placement

import (
	"fmt"
	"slices"

	"github.com/google/uuid"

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
func (c Candidate) working() Candidate {
	c.Devices = slices.DeleteFunc(slices.Clone(c.Devices), c.Failed.has)
	return c
}

// failure describes the first of its failed devices that f allows, or is empty.
func (c Candidate) failure(f Filter) string {
	for _, d := range c.Devices {
		if c.Failed.has(d) && f.allows(d) {
			return fmt.Sprintf("has a failed device, %s (%s)", d.Path, c.Failed[d.ID])
		}
	}
	return ""
}

// FailedDevices holds, by id, why each device that has failed has.
type FailedDevices map[uuid.UUID]string

// has reports whether a device has failed.
func (f FailedDevices) has(d state.Device) bool { return f[d.ID] != "" }
