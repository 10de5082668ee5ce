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

// refusal says what an order needs, what each peer has, and what would help.
func refusal(o order, sites []site) error {
	var verdicts, remedies []string
	for _, s := range sites {
		verdict, remedy := judge(o, s, sites)
		verdicts = append(verdicts, s.peer.Name+" "+verdict)
		if remedy != "" && !slices.Contains(remedies, remedy) {
			remedies = append(remedies, remedy)
		}
	}
	if lenient := o; o.noDeferral {
		lenient.noDeferral = false
		if p, _ := problemOf(lenient, sites); p.place() != nil {
			remedies = append(remedies, `set "allow-degraded": true`)
		}
	}
	if p, _ := problemOf(order{shape: o.shape}, sites); p.zones < o.shape.width {
		remedies = append(remedies, fmt.Sprintf("add peers until the pool has %d zones, or ask for fewer bricks in a subvolume", o.shape.width))
	} else if len(remedies) == 0 {
		remedies = append(remedies, remedySpace)
	}
	return rest.Invalid("not enough space or peers for volume %s, which needs %s. Peers: %s. What would help: %s",
		o.name, needs(o), strings.Join(verdicts, "; "), strings.Join(remedies, "; "))
}

const remedySpace = "ask for a smaller size, delete a volume or add a device"

func needs(o order) string {
	s := o.shape
	text := "a brick of " + size.Format(s.brickSize) + " on an online peer"
	if s.width > 1 {
		bricks, online := fmt.Sprintf("%d bricks of %s", s.width, size.Format(s.brickSize)), fmt.Sprintf("at least %d", s.needed())
		if s.arbiterSize > 0 {
			bricks = fmt.Sprintf("%d bricks of %s and an arbiter of %s", s.width-1, size.Format(s.brickSize), size.Format(s.arbiterSize))
			online = "both data bricks"
		}
		if o.noDeferral || s.needed() == s.width {
			online = "all"
		}
		text = fmt.Sprintf("%s in different zones, with %s on online peers", bricks, online)
	}
	if s.subvols > 1 {
		text += fmt.Sprintf(", for each of %d subvolumes", s.subvols)
	}
	return text
}

// judge says how far a peer falls short of a brick in every subvolume.
func judge(o order, s site, all []site) (verdict, remedy string) {
	if why := o.filter.bars(s.peer); why != "" {
		if s.peer.Joining || s.peer.Leaving {
			return why, ""
		}
		if s.peer.Maintenance || s.peer.Draining {
			return why, "end the maintenance or the drain of " + s.peer.Name
		}
		return why, "widen the limit and exclude lists"
	}
	room, verdict, remedy := judgeDevices(o, s.working().devices)
	switch failure := s.failure(o.filter); {
	case failure != "" && room < uint64(o.shape.subvols):
		return failure, "mend or mount the failed disk of " + s.peer.Name + ", or add a device there"
	case !s.online && room == 0:
		return "is offline and " + verdict, remedy
	case !s.online:
		return "is offline", "bring " + s.peer.Name + " back online"
	case room == 0:
		return verdict, remedy
	}
	for _, other := range all {
		if other.peer.ID != s.peer.ID && other.peer.FailureDomain() == s.peer.FailureDomain() {
			return fmt.Sprintf("%s, but shares zone %q with %s", verdict, s.peer.Zone, other.peer.Name), cmp.Or(remedy, "put peers that fail apart in zones of their own")
		}
	}
	return verdict, remedy
}

// judgeDevices also returns the number of full-sized bricks that they hold.
func judgeDevices(o order, devices []state.Device) (room uint64, verdict, remedy string) {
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
		return 0, fmt.Sprintf("has no enabled %s device", o.filter.provisioner), `leave out "provisioner" to use any device (for a client that always names lvm, set the cluster option cluster.provisioner-fallback)`
	}
	claim := func(d state.Device) uint64 { return claimOf(d.Provisioner, o.shape.brickSize, o.shape.reservePercent) }
	for _, d := range admitted {
		room += d.Free() / claim(d)
	}
	largest := slices.MaxFunc(admitted, func(a, b state.Device) int { return cmp.Compare(a.Free(), b.Free()) })
	switch {
	case room >= uint64(o.shape.subvols):
		return room, "has room", ""
	case room > 0:
		return room, fmt.Sprintf("has room for a brick of only %d of the subvolumes", room), remedySpace
	case claim(largest) == math.MaxUint64:
		return 0, fmt.Sprintf("cannot make so large a brick with %s", largest.Provisioner), `raise "distribute"`
	}
	return 0, fmt.Sprintf("has too little free space (%s on %s, where a brick takes %s)",
		size.Format(largest.Free()), largest.Path, size.Format(claim(largest))), remedySpace
}
