package volume

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/internal/size"
	"github.com/bricklayer-storage/bricklayer/state"
)

// refusal says what a spec needs, what each peer has, and what would help.
func refusal(o createSpec, candidates []Candidate) error {
	var verdicts, remedies []string
	for _, s := range candidates {
		verdict, remedy := judge(o, s, candidates)
		verdicts = append(verdicts, s.Peer.Name+" "+verdict)
		if remedy != "" && !slices.Contains(remedies, remedy) {
			remedies = append(remedies, remedy)
		}
	}
	if lenient := o; o.noDeferral {
		lenient.noDeferral = false
		if p, _ := problemOf(lenient, candidates); p.place() != nil {
			remedies = append(remedies, `set "allow-degraded": true`)
		}
	}
	if p, _ := problemOf(createSpec{shape: o.shape}, candidates); p.zones < o.shape.Width {
		remedies = append(remedies, fmt.Sprintf("add peers until the pool has %d zones, or ask for fewer bricks in a subvolume", o.shape.Width))
	} else if len(remedies) == 0 {
		remedies = append(remedies, remedySpace)
	}
	return rest.Invalid("not enough space or peers for volume %s, which needs %s. Peers: %s. What would help: %s",
		o.name, needs(o), strings.Join(verdicts, "; "), strings.Join(remedies, "; "))
}

const remedySpace = "ask for a smaller size, delete a volume or add a device"

func needs(o createSpec) string {
	s := o.shape
	text := "a brick of " + size.Format(s.BrickSize) + " on an online peer"
	if s.Width > 1 {
		bricks, online := fmt.Sprintf("%d bricks of %s", s.Width, size.Format(s.BrickSize)), fmt.Sprintf("at least %d", s.Needed())
		if s.ArbiterSize > 0 {
			bricks = fmt.Sprintf("%d bricks of %s and an arbiter of %s", s.Width-1, size.Format(s.BrickSize), size.Format(s.ArbiterSize))
			online = "both data bricks"
		}
		if o.noDeferral || s.Needed() == s.Width {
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
func judge(o createSpec, s Candidate, all []Candidate) (verdict, remedy string) {
	if why := o.filter.Excludes(s.Peer); why != "" {
		if s.Peer.Joining || s.Peer.Leaving {
			return why, ""
		}
		if s.Peer.Maintenance || s.Peer.Draining {
			return why, "end the maintenance or the drain of " + s.Peer.Name
		}
		return why, "widen the limit and exclude lists"
	}
	room, verdict, remedy := judgeDevices(o, s.working().Devices)
	switch failure := s.failure(o.filter); {
	case failure != "" && room < uint64(o.shape.Subvols):
		return failure, "mend or mount the failed disk of " + s.Peer.Name + ", or add a device there"
	case !s.Online && room == 0:
		return "is offline and " + verdict, remedy
	case !s.Online:
		return "is offline", "bring " + s.Peer.Name + " back online"
	case room == 0:
		return verdict, remedy
	}
	for _, other := range all {
		if other.Peer.ID != s.Peer.ID && other.Peer.FailureDomain() == s.Peer.FailureDomain() {
			return fmt.Sprintf("%s, but shares zone %q with %s", verdict, s.Peer.Zone, other.Peer.Name), cmp.Or(remedy, "put peers that fail apart in zones of their own")
		}
	}
	return verdict, remedy
}

// judgeDevices also returns the number of full-sized bricks that they hold.
func judgeDevices(o createSpec, devices []state.Device) (room uint64, verdict, remedy string) {
	devices = slices.DeleteFunc(slices.Clone(devices), func(d state.Device) bool { return d.Preparing })
	admitted := slices.DeleteFunc(slices.Clone(devices), func(d state.Device) bool { return !o.filter.admits(d) })
	switch {
	case len(devices) == 0:
		return 0, "has no device", "add a device to each peer that has none"
	case !slices.ContainsFunc(devices, func(d state.Device) bool { return !d.Disabled }):
		return 0, "has only disabled devices", "enable a device"
	case !slices.ContainsFunc(devices, func(d state.Device) bool { return !d.Disabled && !d.Draining }):
		return 0, "has only devices that are being drained", "cancel a drain or add a device"
	case len(admitted) == 0:
		return 0, fmt.Sprintf("has no enabled %s device", o.filter.Provisioner), `leave out "provisioner" to use any device (for a client that always names lvm, set the cluster option cluster.provisioner-fallback)`
	}
	claim := func(d state.Device) uint64 { return claimOf(d.Provisioner, o.shape.BrickSize, o.shape.ReservePercent) }
	for _, d := range admitted {
		room += d.Free() / claim(d)
	}
	largest := slices.MaxFunc(admitted, func(a, b state.Device) int { return cmp.Compare(a.Free(), b.Free()) })
	switch {
	case room >= uint64(o.shape.Subvols):
		return room, "has room", ""
	case room > 0:
		return room, fmt.Sprintf("has room for a brick of only %d of the subvolumes", room), remedySpace
	case claim(largest) == math.MaxUint64:
		return 0, fmt.Sprintf("cannot make so large a brick with %s", largest.Provisioner), `raise "distribute"`
	}
	return 0, fmt.Sprintf("has too little free space (%s on %s, where a brick takes %s)",
		size.Format(largest.Free()), largest.Path, size.Format(claim(largest))), remedySpace
}
