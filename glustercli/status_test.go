package glustercli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/diagnosis"
)

// wellPool is a pool with nothing wrong. Its volumes are on the first three peers.
func wellPool(peers, volumes int) diagnosis.Facts {
	f := diagnosis.Facts{Store: api.ClusterStatus{Voters: 3, DesiredVoters: 3, FaultTolerance: 1, Conditions: []api.Condition{
		{Type: api.ConditionReady, Status: api.ConditionTrue}, {Type: api.ConditionBackupReady, Status: api.ConditionTrue},
	}}}
	var bricks []api.Brick
	for n := range peers {
		peer := api.Peer{ID: uuid.UUID{byte(n + 1)}, Name: fmt.Sprint("node", n+1), Online: true}
		device := api.Device{PeerID: peer.ID, Device: "/dev/sdb", State: api.DeviceEnabled, TotalSize: 2 << 40}
		if n < 3 {
			device.UsedSize = uint64(volumes) << 30
			bricks = append(bricks, api.Brick{PeerID: peer.ID, Provisioned: true})
			f.Store.Members = append(f.Store.Members, api.Member{PeerID: peer.ID, Name: peer.Name, Role: api.RoleMember, Status: api.MemberReady})
		}
		device.FreeSize = device.TotalSize - device.UsedSize
		f.Peers, f.Devices = append(f.Peers, peer), append(f.Devices, device)
	}
	for n := range volumes {
		f.Volumes = append(f.Volumes, api.Volume{
			Name: fmt.Sprintf("vol%03d", n), State: api.VolumeStarted, Subvols: []api.Subvol{{Bricks: slices.Clone(bricks)}},
			Health: api.Health{Status: api.HealthHealthy, FaultTolerance: 1, Redundancy: 2},
		})
	}
	return f
}

func unwell(status api.HealthStatus, redundancy int, codes ...api.HealthCode) api.Health {
	h := api.Health{Status: status, Redundancy: redundancy}
	for _, code := range codes {
		h.Reasons = append(h.Reasons, api.HealthReason{Code: code, Message: "what the daemon says of " + string(code)})
	}
	return h
}

func powerOff(f *diagnosis.Facts, n int, health api.Health) {
	f.Peers[n].Online, f.Store.Members[n].Status, f.Store.FaultTolerance = false, api.MemberNotReady, 0
	for i := range f.Volumes {
		f.Volumes[i].Health = health
	}
}

// factsFor returns the pool that a script of "status" runs against.
func factsFor(script string) (f diagnosis.Facts, found bool) {
	switch script {
	case "status_well.txt":
		f = wellPool(5, 2)
		f.Volumes[1].State = api.VolumeStopped
		f.Store.Format, f.Store.FormatHeld = 1, "upgrade glusterd2 on node4, node5"
		f.Devices[0].UsedSize, f.Devices[0].FreeSize = f.Devices[0].TotalSize-1<<30, 1<<30
	case "status_new.txt":
		f = wellPool(1, 0)
		f.Devices, f.Store.Voters, f.Store.FaultTolerance = nil, 1, 0
	case "status_peer_off.txt":
		f = wellPool(3, 1000)
		powerOff(&f, 2, unwell(api.HealthDegraded, 1, api.ReasonPeerOffline, api.ReasonHealPending))
		f.Volumes[7].Health, f.Volumes[7].Subvols[0].Bricks[2].Provisioned = unwell(api.HealthDegraded, 1, api.ReasonBrickDeferred), false
	case "status_no_quorum.txt":
		f = wellPool(3, 1000)
		powerOff(&f, 1, api.Health{})
		powerOff(&f, 2, unwell(api.HealthUnavailable, 0, api.ReasonQuorumLost, api.ReasonPeerOffline, api.ReasonPeerOffline))
		f.Store.Stale = true
		f.Store.Conditions[0] = api.Condition{Type: api.ConditionReady, Status: api.ConditionFalse, Message: "waiting for node2, node3"}
	case "status_many.txt":
		f = wellPool(4, 7)
		f.Peers[3].Online, f.Peers[3].Maintenance, f.Peers[0].Version = false, true, "newer"
		f.Volumes[0].Health = unwell(api.HealthHealing, 2, api.ReasonHealPending)
		f.Volumes[1].Health = unwell(api.HealthDegraded, 2, api.ReasonSplitBrain)
		f.Volumes[2].Health = unwell(api.HealthDegraded, 1, api.ReasonStorageLost, api.ReasonNoPlace)
		f.Volumes[3].Health = unwell(api.HealthDegraded, 0, api.ReasonStorageLost)
		f.Volumes[4].Health = unwell(api.HealthDegraded, 1, api.ReasonBrickOffline)
		f.Volumes[5].Health = unwell(api.HealthHealthy, 2, "OfALaterRelease")
		f.Devices[1].Error, f.Devices[2].UnexplainedSize = "it cannot be read", 1<<30
		f.Store.Members[1].Status, f.Store.Members[1].Reason = api.MemberNotReady, "ProcessNotReady"
		f.Store.Conditions[1].Status, f.Store.Conditions[1].Message = api.ConditionFalse, "the disk is full"
	default:
		return f, false
	}
	return f, true
}

func (p *pool) serveFacts(f diagnosis.Facts) {
	for path, body := range map[string]any{"cluster/status": f.Store, "peers": f.Peers, "devices": f.Devices, "volumes": f.Volumes} {
		answer := ok(body)
		answer.stale = f.Store.Stale
		p.on("GET /v1/"+path, answer)
	}
}

func TestStatusFitsOneScreenAndItsJSONHasEveryVolume(t *testing.T) {
	for script, volumes := range map[string]int{"status_peer_off.txt": 1000, "status_no_quorum.txt": 1000, "status_many.txt": 7} {
		f, _ := factsFor(script)
		p := newPool(t)
		p.serveFacts(f)
		assert.LessOrEqual(t, strings.Count(p.run(t, "status", "").stdout, "\n"), 26, script)

		var d diagnosis.Diagnosis
		require.NoError(t, json.Unmarshal([]byte(p.run(t, "status --json", "").stdout), &d))
		named := 0
		for _, problem := range d.Problems {
			named += len(problem.Volumes)
		}
		assert.Equal(t, volumes, named, script)
		assert.Equal(t, script != "status_peer_off.txt", d.DataAtRisk, script)
	}
}
