package placement

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/bricklayer-storage/bricklayer/internal/size"
	"github.com/bricklayer-storage/bricklayer/state"
)

// NoPlaceError says what a request needs, what each peer has, and what would help.
type NoPlaceError struct {
	// Volume is set for a Request, and Subvol for a SlotRequest.
	Volume, Subvol string
	Needs          string
	// Peers has a sentence about each candidate.
	Peers    []string
	Remedies []string
}

func (e *NoPlaceError) Error() string {
	peers := strings.Join(e.Peers, "; ")
	if e.Subvol != "" {
		return fmt.Sprintf("subvolume %s needs %s, and there is no place: %s. What would help: %s",
			e.Subvol, e.Needs, peers, strings.Join(e.Remedies, ", or "))
	}
	return fmt.Sprintf("not enough space or peers for volume %s, which needs %s. Peers: %s. What would help: %s",
		e.Volume, e.Needs, peers, strings.Join(e.Remedies, "; "))
}

// addPeers notes what judge says of each candidate.
func (e *NoPlaceError) addPeers(candidates []Candidate, judge func(Candidate) (verdict, remedy string)) {
	for _, c := range candidates {
		verdict, remedy := judge(c)
		e.Peers = append(e.Peers, c.Peer.Name+" "+verdict)
		if remedy != "" && !slices.Contains(e.Remedies, remedy) {
			e.Remedies = append(e.Remedies, remedy)
		}
	}
}

func (req Request) refusal(candidates []Candidate) error {
	e := &NoPlaceError{Volume: req.Volume, Needs: needs(req)}
	e.addPeers(candidates, func(c Candidate) (string, string) { return judge(req, c, candidates) })
	lenient := req
	lenient.NoDeferral = false
	if req.NoDeferral && Fits(lenient, candidates) {
		e.Remedies = append(e.Remedies, `set "allow-degraded": true`)
	}
	unfiltered, _ := problemOf(Request{Shape: req.Shape, Claim: req.Claim}, candidates)
	if width := req.Shape.Width; unfiltered.zones < width {
		e.Remedies = append(e.Remedies, fmt.Sprintf("add peers until the pool has %d zones, or ask for fewer bricks in a subvolume", width))
	} else if len(e.Remedies) == 0 {
		e.Remedies = append(e.Remedies, remedySpace)
	}
	return e
}

// refusal gives no free sizes, so that its text stays the same while they vary.
func (req SlotRequest) refusal(candidates []Candidate) error {
	largest := size.Format(req.Sizes[0])
	e := &NoPlaceError{Subvol: req.Subvol, Needs: "a new brick of " + largest, Remedies: []string{"add a peer with a device in another zone"}}
	if len(req.Sizes) > 1 {
		e.Needs = fmt.Sprintf("%d new bricks of up to %s in different zones", len(req.Sizes), largest)
	}
	e.addPeers(candidates, req.judge)
	return e
}

func (req SlotRequest) judge(c Candidate) (verdict, remedy string) {
	usable := slices.DeleteFunc(c.working().Devices, func(d state.Device) bool {
		return !req.Filter.allows(d) || slices.Contains(req.Broken, d.ID)
	})
	hasRoom := func(d state.Device) bool {
		return d.Free() >= req.Claim(d.Provisioner, req.Sizes[0], req.ReservePercent)
	}
	excluded, failure := req.Filter.Excludes(c.Peer), c.failure(req.Filter)
	switch {
	case slices.Contains(req.TakenZones, c.Peer.FailureDomain()):
		return "is in a zone that has one of its bricks", ""
	case excluded != "":
		return excluded, ""
	case !c.Online:
		return "is offline", "bring " + c.Peer.Name + " back"
	case len(usable) == 0 && failure != "":
		return "has no usable device: it " + failure, "add a device to " + c.Peer.Name
	case len(usable) == 0:
		return "has no usable device", "add a device to " + c.Peer.Name
	case slices.ContainsFunc(usable, hasRoom):
		return "has room for one", ""
	}
	return "has too little free space", "add a device or free space on " + c.Peer.Name
}

const remedySpace = "ask for a smaller size, delete a volume or add a device"

func needs(req Request) string {
	s := req.Shape
	text := "a brick of " + size.Format(s.BrickSize) + " on an online peer"
	if s.Width > 1 {
		bricks, online := fmt.Sprintf("%d bricks of %s", s.Width, size.Format(s.BrickSize)), fmt.Sprintf("at least %d", s.Needed())
		if s.ArbiterSize > 0 {
			bricks = fmt.Sprintf("%d bricks of %s and an arbiter of %s", s.Width-1, size.Format(s.BrickSize), size.Format(s.ArbiterSize))
			online = "both data bricks"
		}
		if req.NoDeferral || s.Needed() == s.Width {
			online = "all"
		}
		text = fmt.Sprintf("%s in different zones, with %s on online peers", bricks, online)
	}
	if s.Subvols > 1 {
		text += fmt.Sprintf(", for each of %d subvolumes", s.Subvols)
	}
	return text
}

// judge says how far a peer falls short of a brick in every subvolume.
func judge(req Request, c Candidate, all []Candidate) (verdict, remedy string) {
	if why := req.Filter.Excludes(c.Peer); why != "" {
		if c.Peer.Joining || c.Peer.Leaving {
			return why, ""
		}
		if c.Peer.Maintenance || c.Peer.Draining {
			return why, "end the maintenance or the drain of " + c.Peer.Name
		}
		return why, "widen the limit and exclude lists"
	}
	room, verdict, remedy := judgeDevices(req, c.working().Devices)
	switch failure := c.failure(req.Filter); {
	case failure != "" && room < uint64(req.Shape.Subvols):
		return failure, "mend or mount the failed disk of " + c.Peer.Name + ", or add a device there"
	case !c.Online && room == 0:
		return "is offline and " + verdict, remedy
	case !c.Online:
		return "is offline", "bring " + c.Peer.Name + " back online"
	case room == 0:
		return verdict, remedy
	}
	for _, other := range all {
		if other.Peer.ID != c.Peer.ID && other.Peer.FailureDomain() == c.Peer.FailureDomain() {
			return fmt.Sprintf("%s, but shares zone %q with %s", verdict, c.Peer.Zone, other.Peer.Name),
				cmp.Or(remedy, "put peers that fail apart in zones of their own")
		}
	}
	return verdict, remedy
}

// judgeDevices also returns the number of full-sized bricks that they hold.
func judgeDevices(req Request, devices []state.Device) (room uint64, verdict, remedy string) {
	devices = slices.DeleteFunc(slices.Clone(devices), func(d state.Device) bool { return d.Preparing })
	allowed := slices.DeleteFunc(slices.Clone(devices), func(d state.Device) bool { return !req.Filter.allows(d) })
	switch {
	case len(devices) == 0:
		return 0, "has no device", "add a device to each peer that has none"
	case !slices.ContainsFunc(devices, func(d state.Device) bool { return !d.Disabled }):
		return 0, "has only disabled devices", "enable a device"
	case !slices.ContainsFunc(devices, func(d state.Device) bool { return !d.Disabled && !d.Draining }):
		return 0, "has only devices that are being drained", "cancel a drain or add a device"
	case len(allowed) == 0:
		return 0, fmt.Sprintf("has no enabled %s device", req.Filter.Provisioner), `leave out "provisioner" to use any device ` +
			`(for a client that always names lvm, set the cluster option cluster.provisioner-fallback)`
	}
	claim := func(d state.Device) uint64 {
		return req.Claim(d.Provisioner, req.Shape.BrickSize, req.Shape.ReservePercent)
	}
	for _, d := range allowed {
		room += d.Free() / claim(d)
	}
	largest := slices.MaxFunc(allowed, func(a, b state.Device) int { return cmp.Compare(a.Free(), b.Free()) })
	switch {
	case room >= uint64(req.Shape.Subvols):
		return room, "has room", ""
	case room > 0:
		return room, fmt.Sprintf("has room for a brick of only %d of the subvolumes", room), remedySpace
	case claim(largest) == math.MaxUint64:
		return 0, fmt.Sprintf("cannot make so large a brick with %s", largest.Provisioner), `raise "distribute"`
	}
	return 0, fmt.Sprintf("has too little free space (%s on %s, where a brick takes %s)",
		size.Format(largest.Free()), largest.Path, size.Format(claim(largest))), remedySpace
}
