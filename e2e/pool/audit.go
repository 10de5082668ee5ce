package pool

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
)

// observation is what one live peer says, and what its host really has.
type observation struct {
	name    string
	answers answers
	// online holds the peer's own bricks that it reports online.
	online []uuid.UUID
	// servers holds their roots by the process id that it gives for them, and
	// held the roots that each of those processes really has open.
	servers, held map[int][]string
	inventory
}

// answers must be the same from every peer of a pool.
type answers struct {
	Peers   []api.Peer
	Devices []api.Device
	Volumes []api.Volume
}

type inventory struct {
	// images maps image files to their sizes.
	images map[string]uint64
	// mounts holds the mount points of bricks and volumes, and wanted those
	// that the scenario made.
	mounts, wanted []string
	// loops maps loop devices to their files.
	loops map[string]string
	// processes holds the GlusterFS processes.
	processes []Process
}

// problems lists all that is wrong in the observations of the live peers.
func problems(observed map[uuid.UUID]observation) []string {
	var found []string
	for id, o := range observed {
		report := func(format string, args ...any) { found = append(found, o.name+": "+fmt.Sprintf(format, args...)) }
		o.checkAgreement(observed, report)
		o.checkClaims(id, report)
		o.checkStorage(id, report)
		o.checkProcesses(id, report)
	}
	slices.Sort(found)
	return found
}

type reporter func(format string, args ...any)

func (o observation) checkAgreement(observed map[uuid.UUID]observation, report reporter) {
	for _, peer := range o.answers.Peers {
		other, live := observed[peer.ID]
		if !live {
			continue
		}
		// Each peer words a reason from its own point of view.
		if diff := cmp.Diff(o.answers, other.answers, cmpopts.IgnoreFields(api.HealthReason{}, "Message")); diff != "" {
			report("its answers (-) differ from those of %s (+):\n%s", other.name, diff)
		}
	}
}

func (o observation) checkClaims(self uuid.UUID, report reporter) {
	type place struct {
		peer   uuid.UUID
		device string
	}
	claims := map[place]uint64{}
	for _, volume := range o.answers.Volumes {
		for _, brick := range slices.Concat(Bricks(volume), ReplacedBricks(volume)) {
			if brick.RootDevice != "" {
				claims[place{brick.PeerID, brick.RootDevice}] += brick.Claim
			}
		}
	}
	for _, d := range o.answers.Devices {
		at := place{d.PeerID, d.Device}
		switch {
		case d.UsedSize != claims[at]:
			report("device %v uses %d bytes, but its bricks claim %d", at, d.UsedSize, claims[at])
		case d.UsedSize > d.TotalSize:
			report("device %v is overdrawn: %d of %d bytes", at, d.UsedSize, d.TotalSize)
		case d.FreeSize != d.TotalSize-d.UsedSize:
			report("device %v has %d bytes free with %d of %d used", at, d.FreeSize, d.UsedSize, d.TotalSize)
		case d.PeerID == self && d.PendingReleaseSize != 0:
			report("device %v has yet to release %d bytes", at, d.PendingReleaseSize)
		}
		delete(claims, at)
	}
	for at := range claims {
		report("bricks have claims on %v, which is no device", at)
	}
}

func (o observation) checkStorage(self uuid.UUID, report reporter) {
	// Each may be used once: a second mount or loop device has no owner.
	images, mountPoints := map[string]bool{}, map[string]bool{}
	for _, dir := range o.wanted {
		mountPoints[dir] = true
	}
	for _, volume := range o.answers.Volumes {
		for _, brick := range slices.Concat(Bricks(volume), ReplacedBricks(volume)) {
			if brick.PeerID != self || brick.RootDevice == "" {
				continue
			}
			images[Image(brick)] = true
			mountPoints[strings.Replace(path.Dir(brick.Path), "/var/run/", "/run/", 1)] = true
			size, exists := o.images[Image(brick)]
			switch {
			case !brick.Provisioned:
				report("brick %s of %s is not provisioned", brick.ID, volume.Name)
			case !exists:
				report("brick %s of %s has no image", brick.ID, volume.Name)
			case size > brick.Claim:
				report("image %s has %d bytes, but its claim is %d", Image(brick), size, brick.Claim)
			}
		}
	}
	for image := range o.images {
		if !images[image] {
			report("image %s has no owner", image)
		}
	}
	for device, file := range o.loops {
		if !images[file] {
			report("loop device %s on %s has no owner", device, file)
		}
		delete(images, file)
	}
	for _, dir := range o.mounts {
		if !mountPoints[dir] {
			report("mount %s has no owner", dir)
		}
		delete(mountPoints, dir)
	}
}

func (o observation) checkProcesses(self uuid.UUID, report reporter) {
	for _, volume := range o.answers.Volumes {
		for _, brick := range Bricks(volume) {
			online := slices.Contains(o.online, brick.ID)
			if brick.PeerID == self && online != (volume.State == api.VolumeStarted) {
				report("volume %s is %s, but its brick %s has online=%t", volume.Name, volume.State, brick.ID, online)
			}
		}
	}
	healers := 0
	for _, p := range o.processes {
		switch {
		case p.State == "Z":
			report("process %d, %s, is a zombie", p.PID, p.Name)
		case o.servers[p.PID] != nil, slices.Contains(o.wanted, p.Args[len(p.Args)-1]):
		case slices.Contains(p.Args, "glustershd") && healers == 0:
			healers++
		default:
			report("process %d has no owner: %s", p.PID, strings.Join(p.Args, " "))
		}
	}
	for pid, roots := range o.servers {
		if !slices.Equal(slices.Sorted(slices.Values(roots)), o.held[pid]) {
			report("process %d is reported to serve %v, but has %v open", pid, roots, o.held[pid])
		}
		if !slices.ContainsFunc(o.processes, func(p Process) bool { return p.PID == pid }) {
			report("a brick is reported online in process %d, which does not exist", pid)
		}
	}
}
