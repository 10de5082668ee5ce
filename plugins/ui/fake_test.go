package ui

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
)

// fakePool serves the page, and the routes that it reads, with no credential.
type fakePool struct {
	mu      sync.Mutex
	cluster api.ClusterStatus
	peers   []api.Peer
	devices []api.Device
	volumes []api.Volume
	events  []map[string]any
	// failing is a route that answers with a 500 and this failure.
	failing, failure string
	// dead drops every connection to the routes.
	dead bool
}

// newFakePool makes a healthy pool of replica-3 volumes, spread over the peers.
func newFakePool(peers, volumes int) *fakePool {
	p := &fakePool{volumes: []api.Volume{}, cluster: api.ClusterStatus{
		Voters: 3, FaultTolerance: 1,
		Conditions: []api.Condition{{Type: api.ConditionReady, Status: api.ConditionTrue}},
	}}
	for i := range peers {
		peer := api.Peer{ID: uuid.New(), Name: fmt.Sprintf("node-%d", i), Online: true, Metadata: map[string]string{}}
		p.peers = append(p.peers, peer)
		p.devices = append(p.devices, api.Device{
			Device: "/dev/sdb", PeerID: peer.ID, State: api.DeviceEnabled, TotalSize: 4 << 40, UsedSize: 1 << 40, FreeSize: 3 << 40,
		})
		if i < p.cluster.Voters {
			p.cluster.Members = append(p.cluster.Members, api.Member{
				PeerID: peer.ID, Name: peer.Name, Role: api.RoleMember, Status: api.MemberReady,
			})
		}
	}
	for i := range volumes {
		var bricks []api.Brick
		for n := range 3 {
			bricks = append(bricks, api.Brick{ID: uuid.New(), PeerID: p.peers[(i+n)%peers].ID, RootDevice: "/dev/sdb"})
		}
		p.volumes = append(p.volumes, api.Volume{
			ID: uuid.New(), Name: fmt.Sprintf("vol-%d", i), State: api.VolumeStarted, ReplicaCount: 3, Capacity: 10 << 30,
			Subvols: []api.Subvol{{Name: "replicate-0", Bricks: bricks}}, Metadata: map[string]string{},
			Health:       api.Health{Status: api.HealthHealthy, Reasons: []api.HealthReason{}, Redundancy: 1},
			BrickReasons: map[uuid.UUID]api.HealthCode{},
		})
	}
	return p
}

// ail gives a volume a status, and its brick number n the blame for that.
func (p *fakePool) ail(volume, n int, status api.HealthStatus, code api.HealthCode, message string) {
	p.change(func() {
		v := &p.volumes[volume]
		v.Health.Status, v.Health.Reasons = status, append(v.Health.Reasons, api.HealthReason{Code: code, Message: message})
		v.BrickReasons[v.Subvols[0].Bricks[n].ID] = code
	})
}

func (p *fakePool) change(edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
}

// serve returns the page's address.
func (p *fakePool) serve(t *testing.T) string {
	router := pageRouter()
	for route, body := range map[string]any{
		"cluster/status": &p.cluster, "peers": &p.peers, "devices": &p.devices, "volumes": &p.volumes, "events": &p.events,
	} {
		router.HandleFunc("/v1/"+route, func(w http.ResponseWriter, _ *http.Request) {
			p.mu.Lock()
			defer p.mu.Unlock()
			switch {
			case p.dead:
				panic(http.ErrAbortHandler)
			case p.failing == route:
				rest.Fail(w, http.StatusInternalServerError, p.failure)
			default:
				w.Header().Set(api.HeaderPeerID, p.peers[0].ID.String())
				_ = rest.Reply(w, http.StatusOK, body)
			}
		})
	}
	server := httptest.NewServer(router)
	t.Cleanup(server.Close)
	return server.URL + "/ui"
}
