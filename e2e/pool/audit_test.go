package pool

import (
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
)

// orderly returns what one of two peers shows with a started volume on both.
func orderly(self int) observation {
	var a answers
	var bricks []api.Brick
	for i := range byte(2) {
		peer, id := uuid.UUID{i}, uuid.UUID{i, 1}
		a.Peers = append(a.Peers, api.Peer{ID: peer, Online: true})
		a.Devices = append(a.Devices, api.Device{PeerID: peer, Device: DeviceDir, TotalSize: 100, UsedSize: 30, FreeSize: 70})
		bricks = append(bricks, api.Brick{
			ID: id, PeerID: peer, RootDevice: DeviceDir, Claim: 30, Provisioned: true,
			Path: "/var/run/glusterd2/bricks/" + id.String() + "/brick",
		})
	}
	a.Volumes = []api.Volume{{Name: "v", State: api.VolumeStarted, Subvols: []api.Subvol{{Bricks: bricks}}}}
	own := bricks[self]
	return observation{
		answers: a, online: []uuid.UUID{own.ID},
		servers: map[int][]string{10: {rootOf(own)}}, held: map[int][]string{10: {rootOf(own)}},
		inventory: inventory{
			images: map[string]uint64{Image(own): 30},
			mounts: []string{RunDir + "/bricks/" + own.ID.String(), "/mnt/v"},
			wanted: []string{"/mnt/v"},
			loops:  map[string]string{"/dev/loop1": Image(own)},
			processes: []Process{
				{PID: 10, Args: []string{"glusterfsd"}},
				{PID: 11, Args: []string{"glusterfs", "--process-name", "glustershd"}},
				{PID: 12, Args: []string{"glusterfs", "/mnt/v"}},
			},
		},
	}
}

func TestTheAuditPassesAnOrderlyPool(t *testing.T) {
	require.Empty(t, problems(map[uuid.UUID]observation{{0}: orderly(0), {1}: orderly(1)}))
}

func TestTheAuditFindsEachKindOfDisorder(t *testing.T) {
	brick := func(o *observation) *api.Brick { return &o.answers.Volumes[0].Subvols[0].Bricks[0] }
	for want, plant := range map[string]func(*observation){
		"differ from those":         func(o *observation) { o.answers.Peers[1].Online = false },
		"but its bricks claim 30":   func(o *observation) { o.answers.Devices[1].UsedSize = 0 },
		"overdrawn":                 func(o *observation) { o.answers.Devices[0].TotalSize = 20 },
		"69 bytes free":             func(o *observation) { o.answers.Devices[0].FreeSize-- },
		"yet to release":            func(o *observation) { o.answers.Devices[0].PendingReleaseSize = 1 },
		"which is no device":        func(o *observation) { o.answers.Devices = o.answers.Devices[:1] },
		"is not provisioned":        func(o *observation) { brick(o).Provisioned = false },
		"has no image":              func(o *observation) { clear(o.images) },
		"but its claim is":          func(o *observation) { o.images[Image(*brick(o))]++ },
		"image /x.img has no owner": func(o *observation) { o.images["/x.img"] = 1 },
		"on /x.img has no owner":    func(o *observation) { o.loops["/dev/loop2"] = "/x.img" },
		"loop device /dev/loop":     func(o *observation) { o.loops["/dev/loop2"] = o.loops["/dev/loop1"] },
		"mount /mnt/x has no owner": func(o *observation) { o.mounts = append(o.mounts, "/mnt/x") },
		"mount " + RunDir:           func(o *observation) { o.mounts = append(o.mounts, o.mounts[0]) },
		"online=true":               func(o *observation) { o.answers.Volumes[0].State = api.VolumeStopped },
		"online=false":              func(o *observation) { o.online = nil },
		"/x] open":                  func(o *observation) { o.held[10] = append(o.held[10], "/x") },
		"but has [] open":           func(o *observation) { clear(o.held) },
		"zombie":                    func(o *observation) { o.processes[0].State = "Z" },
		"process 10 has no owner":   func(o *observation) { clear(o.servers) },
		"process 11 has no owner":   func(o *observation) { o.processes = append(o.processes, o.processes[1]) },
		"process 12 has no owner":   func(o *observation) { o.wanted = nil },
		"does not exist":            func(o *observation) { o.processes = o.processes[1:] },
	} {
		t.Run(want, func(t *testing.T) {
			planted := orderly(0)
			plant(&planted)
			require.Contains(t, strings.Join(problems(map[uuid.UUID]observation{{0}: planted, {1}: orderly(1)}), "\n"), want)
		})
	}
}
