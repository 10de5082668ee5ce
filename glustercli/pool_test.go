package glustercli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/connect"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/console"
	"github.com/bricklayer-storage/bricklayer/internal/token"
)

const (
	poolSecret = "s3cret"
	idA        = "aaaaaaaa-0000-4000-8000-000000000000"
	idB        = "bbbbbbbb-0000-4000-8000-000000000000"
	idC        = "cccccccc-0000-4000-8000-000000000000"
)

// reply is a canned answer. A []byte body is sent as it is, any other as JSON.
type reply struct {
	status int
	body   any
	stale  bool
}

func ok(body any) reply { return reply{status: http.StatusOK, body: body} }

func created(body any) reply { return reply{status: http.StatusCreated, body: body} }

func stale(body any) reply { return reply{status: http.StatusOK, body: body, stale: true} }

func refusal(status int, message string) reply {
	return reply{status: status, body: api.ErrorResponse{Errors: []api.ErrorEntry{{Code: api.ErrorGeneric, Message: message}}}}
}

// hangUp closes the connection without an answer, as a daemon does that restarts.
func hangUp() reply { return reply{} }

// pool stands in for a daemon of three peers, of which gamma is offline.
type pool struct {
	url string
	dir string
	env map[string]string
	// terminal is what commands find themselves attached to.
	terminal console.Terminal

	mu sync.Mutex
	// replies are given in turn for "METHOD URI"; the last one repeats.
	replies map[string][]reply
	// changes lists every request but the GETs.
	changes []string
}

func newPool(t *testing.T) *pool {
	t.Helper()
	p := &pool{dir: t.TempDir(), replies: map[string][]reply{}}
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	p.url = server.URL
	p.env = map[string]string{connect.EnvEndpoints: server.URL, connect.EnvSecret: poolSecret}

	v, peers, devices := degradedVolume(), somePeers(), someDevices()
	space := api.Size{Capacity: 1 << 30, Used: 1 << 28, Free: 3 << 28}
	gone := reply{status: http.StatusNoContent}
	backup := api.Backup{Name: "b1.db", Size: 8, CreatedAt: time.Unix(1798172876, 0).UTC(), Revision: 42}
	for route, r := range map[string]reply{
		"GET /v1/peers":                           ok(peers),
		"GET /v1/peers?key=rack&value=7":          ok(peers[:1]),
		"POST /v1/peers":                          created(peers[1]),
		"POST /v1/peers/" + idA:                   ok(peers[0]),
		"DELETE /v1/peers/" + idB:                 gone,
		"DELETE /v1/peers/" + idC + "?force=true": gone,
		"GET /v1/peers/" + idA + "/ok-to-stop":    ok(api.OKToStop{Reasons: []string{"the store would lose quorum"}}),
		"GET /v1/peers/" + idC + "/ok-to-stop":    ok(api.OKToStop{OK: true}),
		"GET /v1/devices":                         ok(devices),
		"GET /v1/devices/" + idB:                  ok([]api.Device{}),
		"POST /v1/devices/" + idA:                 created(devices[1]),
		"POST /v1/devices/" + idB:                 created(devices[1]),
		"POST /v1/devices/" + idC:                 refusal(http.StatusBadRequest, "gamma refused the device: it is not a directory"),
		"GET /v1/devices/" + idA + "/srv/d":       ok(devices[1:]),
		"POST /v1/devices/" + idA + "/srv/d":      ok([]byte{}),
		"PUT /v1/devices/" + idA + "/srv/d":       ok(devices[1]),
		"DELETE /v1/devices/" + idA + "/srv/d":    gone,
		"POST /v1/volumes":                        created(v),
		"POST /v1/volumes?dry-run=true":           ok(api.VolumePlan{Volume: v, Placement: placement()}),
		"GET /v1/volumes":                         ok([]api.Volume{v, stoppedVolume()}),
		"GET /v1/volumes?key=none":                ok([]api.Volume{}),
		"GET /v1/volumes/data":                    ok(v),
		"GET /v1/volumes/old":                     ok(stoppedVolume()),
		"DELETE /v1/volumes/old":                  gone,
		"POST /v1/volumes/data/start":             ok(v),
		"POST /v1/volumes/data/expand":            ok(v),
		"POST /v1/volumes/data/edit":              ok(v),
		"POST /v1/volumes/data/stop":              ok(v),
		"GET /v1/volumes/data/bricks":             ok(brickStatuses(v)),
		"GET /v1/volumes/data/status":             ok(api.VolumeStatus{Info: v, Online: true, Size: space}),
		"GET /v1/cluster/status":                  ok(clusterStatus()),
		"PUT /v1/cluster/voters":                  ok(clusterStatus()),
		"POST /v1/cluster/rollout":                ok(api.Rollout{State: api.RolloutRunning, Message: "restarting alpha"}),
		"GET /v1/cluster/rollout":                 ok(api.Rollout{State: api.RolloutDone}),
		"POST /v1/cluster/backups":                created(backup),
		"GET /v1/cluster/backups":                 ok([]api.Backup{backup}),
		"GET /v1/cluster/backups/b1.db":           ok([]byte("snapshot")),
	} {
		p.on(route, r)
	}
	p.serveHealAndCheck()
	p.serveEvents()
	p.serveOptions()
	p.serveRepair()
	p.serveCredentials()
	return p
}

func (p *pool) on(route string, replies ...reply) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.replies[route] = replies
}

func (p *pool) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer := p.next(r)
	if answer.status == 0 {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set(api.HeaderRequestID, "req-1")
	if answer.stale {
		w.Header().Set(api.HeaderStale, "true")
	}
	w.WriteHeader(answer.status)
	if raw, isRaw := answer.body.([]byte); isRaw {
		_, _ = w.Write(raw)
	} else {
		_ = json.NewEncoder(w).Encode(answer.body)
	}
}

func (p *pool) next(r *http.Request) reply {
	if err := token.Verify(r, []byte(poolSecret), time.Now()); err != nil {
		return refusal(http.StatusUnauthorized, err.Error())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	route := r.Method + " " + r.RequestURI
	if r.Method != http.MethodGet {
		body, _ := io.ReadAll(r.Body)
		p.changes = append(p.changes, strings.TrimSpace(route+" "+string(body)))
	}
	replies := p.replies[route]
	if len(replies) == 0 {
		return refusal(http.StatusNotFound, "not found")
	}
	if len(replies) > 1 {
		p.replies[route] = replies[1:]
	}
	return replies[0]
}

type result struct {
	status         int
	stdout, stderr string
	changes        []string
}

// run runs a command line, which it splits at spaces, with the given input.
func (p *pool) run(t *testing.T, line, stdin string) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	in := newInvocation(Process{
		Args: strings.Fields(line), Stdin: strings.NewReader(stdin), Stdout: &stdout, Stderr: &stderr,
		Getenv: func(key string) string { return p.env[key] },
	})
	in.connector.DefaultSecretFile = filepath.Join(p.dir, "auth")
	in.pollInterval, in.console.Terminal = time.Millisecond, p.terminal
	r := result{status: in.run(t.Context()), stdout: stdout.String(), stderr: stderr.String()}
	p.mu.Lock()
	defer p.mu.Unlock()
	r.changes, p.changes = p.changes, nil
	return r
}

func somePeers() []api.Peer {
	peer := func(id, name, host string, online bool) api.Peer {
		return api.Peer{
			ID: uuid.MustParse(id), Name: name, Online: online, Version: "v1.0.0",
			PeerAddresses: []string{host + ":24008"}, ClientAddresses: []string{host + ":24007"},
			Metadata: map[string]string{api.MetadataZone: id},
		}
	}
	peers := []api.Peer{peer(idA, "alpha", "10.0.0.1", true), peer(idB, "beta", "[fd00::2]", true), peer(idC, "gamma", "10.0.0.3", false)}
	peers[0].Metadata = map[string]string{api.MetadataZone: "east", "rack": "7", "note": "two\nlines"}
	return peers
}

func someDevices() []api.Device {
	healthy := api.Device{
		PeerID: uuid.MustParse(idA), Device: "/srv/d", Provisioner: api.ProvisionerLoop, State: api.DeviceEnabled,
		TotalSize: 10 << 30, UsedSize: 1 << 30, FreeSize: 9 << 30,
	}
	troubled := healthy
	troubled.PeerID, troubled.Error = uuid.MustParse(idC), "mkfs.xfs failed"
	troubled.PendingReleaseSize, troubled.UnexplainedSize, troubled.FreeSize = 2<<30, 1<<29, 17<<29
	return []api.Device{troubled, healthy}
}

func degradedVolume() api.Volume {
	var bricks []api.Brick
	for i, peer := range somePeers() {
		bricks = append(bricks, api.Brick{
			PeerID: peer.ID, Type: api.BrickData, Path: fmt.Sprintf("/bricks/%d", i+1),
			Provisioned: peer.Online, RootDevice: "/srv/d", Claim: 1 << 30,
		})
	}
	return api.Volume{
		Name: "data", Type: api.VolumeReplicate, State: api.VolumeStarted, Transport: api.TransportTCP,
		DistributeCount: 1, ReplicaCount: 3, Capacity: 1 << 30, Subvols: []api.Subvol{{Bricks: bricks}},
		Options:  map[string]string{"cluster/replicate.eager-lock": "on"},
		Metadata: map[string]string{api.MetadataProvisionType: api.ProvisionTypeAuto, "owner": "ops"},
		Health: api.Health{Status: api.HealthDegraded, Reasons: []api.HealthReason{
			{Code: api.ReasonBrickDeferred, Message: "the brick on gamma is not built yet"},
		}},
	}
}

func placement() []api.PeerChoice {
	return []api.PeerChoice{
		{PeerID: uuid.MustParse(idB), Reason: "has no device"},
		{PeerID: uuid.MustParse(idA), Bricks: 1, Reason: "is online and has room"},
	}
}

func stoppedVolume() api.Volume {
	v := degradedVolume()
	v.Name, v.State, v.Health = "old", api.VolumeStopped, api.Health{Status: api.HealthHealthy}
	v.ReplicaCount, v.ArbiterCount = 2, 1
	return v
}

func brickStatuses(v api.Volume) []api.BrickStatus {
	b := v.Subvols[0].Bricks
	space := api.Size{Capacity: 1 << 30, Used: 1 << 28}
	return []api.BrickStatus{
		{Info: b[0], Online: true, PID: 101, Port: 49152, Size: space, HealBacklog: 12},
		{Info: b[1], Online: true, PID: 202, Port: 49152, Size: space, Restarts: 2, LastError: "killed by signal 9"},
		{Info: b[2], Error: "its peer is offline"},
	}
}

func clusterStatus() api.ClusterStatus {
	s := api.ClusterStatus{
		Voters: 1, DesiredVoters: 3, Generation: 1, Format: 1, FormatHeld: "upgrade glusterd2 on beta",
		Conditions: []api.Condition{{Type: api.ConditionReady, Status: api.ConditionTrue, Reason: "Quorate", Message: "1 of 1 voters is ready"}},
	}
	for _, p := range somePeers() {
		s.Peers = append(s.Peers, api.ClusterPeer{PeerID: p.ID, Name: p.Name, Version: p.Version, Online: p.Online, GlusterFS: "11.1"})
	}
	for i, role := range []api.MemberRole{api.RoleLeader, api.RoleLearner} {
		p := s.Peers[i]
		s.Members = append(s.Members, api.Member{
			PeerID: p.PeerID, Name: p.Name, Role: role, Status: api.MemberReady, Reason: "LeaseSucceeded", Version: p.Version,
		})
	}
	return s
}
