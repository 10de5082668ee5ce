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
)

// wellPool is a pool with nothing wrong. Its volumes are on the first three peers.
func wellPool(peers, volumes int) facts {
	f := facts{store: api.ClusterStatus{Voters: 3, DesiredVoters: 3, FaultTolerance: 1, Conditions: []api.Condition{
		{Type: api.ConditionReady, Status: api.ConditionTrue}, {Type: api.ConditionBackupReady, Status: api.ConditionTrue},
	}}}
	var bricks []api.Brick
	for n := range peers {
		peer := api.Peer{ID: uuid.UUID{byte(n + 1)}, Name: fmt.Sprint("node", n+1), Online: true}
		device := api.Device{PeerID: peer.ID, Device: "/dev/sdb", State: api.DeviceEnabled, TotalSize: 2 << 40}
		if n < 3 {
			device.UsedSize = uint64(volumes) << 30
			bricks = append(bricks, api.Brick{PeerID: peer.ID, Provisioned: true})
			f.store.Members = append(f.store.Members, api.Member{PeerID: peer.ID, Name: peer.Name, Role: api.RoleMember, Status: api.MemberReady})
		}
		device.FreeSize = device.TotalSize - device.UsedSize
		f.peers, f.devices = append(f.peers, peer), append(f.devices, device)
	}
	for n := range volumes {
		f.volumes = append(f.volumes, api.Volume{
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

func (f *facts) powerOff(n int, health api.Health) {
	f.peers[n].Online, f.store.Members[n].Status, f.store.FaultTolerance = false, api.MemberNotReady, 0
	for i := range f.volumes {
		f.volumes[i].Health = health
	}
}

// factsFor returns the pool that a script of "status" runs against.
func factsFor(script string) (f facts, found bool) {
	switch script {
	case "status_well.txt":
		f = wellPool(5, 2)
		f.volumes[1].State = api.VolumeStopped
		f.store.Format, f.store.FormatHeld = 1, "upgrade glusterd2 on node4, node5"
		f.devices[0].UsedSize, f.devices[0].FreeSize = f.devices[0].TotalSize-1<<30, 1<<30
	case "status_new.txt":
		f = wellPool(1, 0)
		f.devices, f.store.Voters, f.store.FaultTolerance = nil, 1, 0
	case "status_peer_off.txt":
		f = wellPool(3, 1000)
		f.powerOff(2, unwell(api.HealthDegraded, 1, api.ReasonPeerOffline, api.ReasonHealPending))
		f.volumes[7].Health, f.volumes[7].Subvols[0].Bricks[2].Provisioned = unwell(api.HealthDegraded, 1, api.ReasonBrickDeferred), false
	case "status_no_quorum.txt":
		f = wellPool(3, 1000)
		f.powerOff(1, api.Health{})
		f.powerOff(2, unwell(api.HealthUnavailable, 0, api.ReasonQuorumLost, api.ReasonPeerOffline, api.ReasonPeerOffline))
		f.store.Stale = true
		f.store.Conditions[0] = api.Condition{Type: api.ConditionReady, Status: api.ConditionFalse, Message: "waiting for node2, node3"}
	case "status_many.txt":
		f = wellPool(4, 7)
		f.peers[3].Online, f.peers[3].Maintenance, f.peers[0].Version = false, true, "newer"
		f.volumes[0].Health = unwell(api.HealthHealing, 2, api.ReasonHealPending)
		f.volumes[1].Health = unwell(api.HealthDegraded, 2, api.ReasonSplitBrain)
		f.volumes[2].Health = unwell(api.HealthDegraded, 1, api.ReasonStorageLost, api.ReasonNoPlace)
		f.volumes[3].Health = unwell(api.HealthDegraded, 0, api.ReasonStorageLost)
		f.volumes[4].Health = unwell(api.HealthDegraded, 1, api.ReasonBrickOffline)
		f.volumes[5].Health = unwell(api.HealthHealthy, 2, "OfALaterRelease")
		f.devices[1].Error, f.devices[2].UnexplainedSize = "it cannot be read", 1<<30
		f.store.Members[1].Status, f.store.Members[1].Reason = api.MemberNotReady, "ProcessNotReady"
		f.store.Conditions[1].Status, f.store.Conditions[1].Message = api.ConditionFalse, "the disk is full"
	default:
		return f, false
	}
	return f, true
}

func (p *pool) serveFacts(f facts) {
	for path, body := range map[string]any{"cluster/status": f.store, "peers": f.peers, "devices": f.devices, "volumes": f.volumes} {
		answer := ok(body)
		answer.stale = f.store.Stale
		p.on("GET /v1/"+path, answer)
	}
}

func TestStatusFitsOneScreenAndItsJSONHasEveryVolume(t *testing.T) {
	for script, volumes := range map[string]int{"status_peer_off.txt": 1000, "status_no_quorum.txt": 1000, "status_many.txt": 7} {
		f, _ := factsFor(script)
		p := newPool(t)
		p.serveFacts(f)
		assert.LessOrEqual(t, strings.Count(p.run(t, "status", "").stdout, "\n"), 26, script)

		var d diagnosis
		require.NoError(t, json.Unmarshal([]byte(p.run(t, "status --json", "").stdout), &d))
		named := 0
		for _, problem := range d.Problems {
			named += len(problem.Volumes)
		}
		assert.Equal(t, volumes, named, script)
		assert.Equal(t, script != "status_peer_off.txt", d.DataAtRisk, script)
	}
}
