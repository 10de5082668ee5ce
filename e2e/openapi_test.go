package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
	"github.com/bricklayer-storage/bricklayer/internal/token"
)

// tour calls one daemon by the operations of the document, and holds each
// request and answer against that.
type tour struct {
	contract
	t      *testing.T
	pool   *pool.Pool
	via    *pool.Peer
	secret []byte
}

// send uses authorize in place of the secret, unless that is nil.
func (r tour) send(id string, body any, authorize func(*http.Request), args ...any) (status int, answer []byte) {
	r.t.Helper()
	target := "http://" + r.via.Address(pool.ClientPort) + r.target(r.t, id, args)
	var raw []byte
	if body != nil {
		var err error
		raw, err = json.Marshal(body)
		require.NoError(r.t, err)
	}
	require.NoError(r.t, r.checkRequest(id, raw), id)
	request, err := http.NewRequestWithContext(r.t.Context(), r.routes[id].Method, target, bytes.NewReader(raw))
	require.NoError(r.t, err)
	if authorize != nil {
		authorize(request)
	} else {
		require.NoError(r.t, token.Sign(request, token.User, r.secret, time.Now()))
	}
	transport := http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return r.pool.Dial(ctx, r.via.Node, pool.ClientPort)
	}}
	response, err := transport.RoundTrip(request)
	require.NoError(r.t, err, id)
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	require.NoError(r.t, err, id)
	require.NoError(r.t, r.checkAnswer(r.t.Context(), id, response.StatusCode, response.Header, answer), "%s answered %.2000s", id, answer)
	return response.StatusCode, answer
}

// call repeats a request until it succeeds, since the pool may still be busy
// with the one before. Every answer on the way is checked too.
func (r tour) call(id string, body any, args ...any) (answer []byte) {
	r.t.Helper()
	pool.Eventually(r.t, id+" succeeds", func(context.Context) error {
		var status int
		if status, answer = r.send(id, body, nil, args...); status >= http.StatusBadRequest {
			return fmt.Errorf("status %d: %s", status, answer)
		}
		return nil
	})
	return answer
}

func answerOf[T any](r tour, id string, body any, args ...any) (answer T) {
	r.t.Helper()
	require.NoError(r.t, json.Unmarshal(r.call(id, body, args...), &answer))
	return answer
}

func TestEveryRouteIsInTheOpenAPIDocumentAndAnswersAsItSays(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 3, DeviceSize: deviceSize})
	a, c := p.Peers[0], p.Peers[2]
	r := tour{newContract(t, api.OpenAPI()), t, p, a, []byte(a.Run("cat", pool.SecretPath))}
	require.NoError(t, r.checkRoutes(answerOf[[]api.Endpoint](r, "ListEndpoints", nil)), "see CONTRIBUTING.md")
	require.Equal(t, api.OpenAPI(), string(r.call("GetOpenAPI", nil)))

	r.views()
	r.access()
	r.peers()
	r.devices()
	r.unexplained()
	r.volumes()
	r.jobs()
	r.options()
	r.webhooks()
	r.rest()

	// Answers have other keys and values when the pool is unwell.
	c.StopDaemon()
	p.AwaitLiveness()
	r.call("SelfHealInfo", nil, "data")
	r.views()
	p.Peers[1].StopDaemon()
	r.views()
	status, _ := r.send("EditPeer", api.PeerEditRequest{Zone: "late"}, nil, uuid.New())
	require.GreaterOrEqual(t, status, http.StatusBadRequest)
	pool.StartDaemons(p.Peers[1], c)
	p.AwaitVoters(3)
	p.AwaitHealth("data", api.HealthHealthy)
	require.Empty(t, r.unseen, "no step of this scenario got these answers")
}

// views makes the reads that take no argument.
func (r tour) views() {
	for id := range r.routes {
		if r.isView(id) {
			r.send(id, nil, nil)
		}
	}
}

func (r tour) isView(id string) bool {
	return r.routes[id].Method == http.MethodGet && len(r.routes[id].PathItem.Parameters) == 0
}

// access requires that each operation lets in those whom the document names.
func (r tour) access() {
	r.call("RevokeCredential", nil)
	credential := answerOf[api.Credential](r, "GetCredential", nil).Token
	for id, route := range r.routes {
		var body any
		if route.Operation.RequestBody != nil {
			body = struct{}{}
		}
		args := slices.Repeat([]any{uuid.Nil}, len(route.PathItem.Parameters))
		security := route.Operation.Security
		status, _ := r.send(id, body, func(*http.Request) {}, args...)
		require.Equal(r.t, security != nil && len(*security) == 0, status != http.StatusUnauthorized, "whether %s needs no token", id)
		status, _ = r.send(id, body, func(req *http.Request) { req.Header.Set("Authorization", "Bearer "+credential) }, args...)
		require.Equal(r.t, security != nil, status != http.StatusForbidden, "whether %s takes the read-only credential", id)
	}
}

func (r tour) peers() {
	r.call("MakeJoinTokens", api.JoinTokensRequest{Count: 2})
	r.call("RevokeJoinTokens", nil)
	d := r.pool.NewPeer()
	d.StartDaemon()
	id := answerOf[api.Peer](r, "AddPeer", api.PeerAddRequest{Addresses: []string{d.Address(pool.PeerPort)}}).ID
	r.call("EditPeer", api.PeerEditRequest{Zone: "east", Metadata: map[string]string{"rack": "7"}}, id)
	r.call("GetPeers", nil, "key=rack&value=7")
	r.call("PeerMaintenance", api.MaintenanceRequest{On: new(true)}, id)
	for _, operation := range []string{"GetPeer", "PeerOKToStop", "PeerDrain", "PeerDrainStatus", "PeerDrainCancel", "DevicesInPeer", "DeletePeer"} {
		r.call(operation, nil, id)
	}

	// A pool of one has the least to restart.
	r.via = d
	d.AwaitLone()
	r.secret = []byte(d.Run("cat", pool.SecretPath))
	r.call("StartRollout", nil)
	pool.Eventually(r.t, "the rollout is done", func(ctx context.Context) error {
		if rollout, err := d.API.Rollout(ctx); err != nil || rollout.State != api.RolloutDone {
			return fmt.Errorf("it is %+v: %w", rollout, err)
		}
		return nil
	})
	d.StopDaemon()
}

func (r tour) devices() {
	const dir = host.DiskDir + "/second"
	r.via.Run("mkdir", dir)
	r.call("DeviceAdd", api.DeviceAddRequest{Device: dir, Provisioner: api.ProvisionerLoop, Size: pool.VolumeSize}, r.via.ID)
	r.call("DeviceResize", api.DeviceResizeRequest{Size: new(uint64(2 * pool.VolumeSize))}, r.via.ID, dir)
	r.call("DeviceEdit", api.DeviceEditRequest{State: api.DeviceDisabled}, r.via.ID, dir)
	for _, operation := range []string{"DeviceInfo", "DeviceDrain", "DeviceDrainStatus", "DeviceDrainCancel", "DeviceRemove"} {
		r.call(operation, nil, r.via.ID, dir)
	}
}

// unexplained puts a deleted volume's image back, beside one that holds nothing.
func (r tour) unexplained() {
	a, stray := r.via, uuid.New()
	image := pool.Image(a.BrickIn(a.Create(api.VolumeCreateRequest{Name: "lost", Size: 20 * pool.MiB, LimitPeers: []string{a.ID.String()}})))
	a.Run("ln", image, host.DiskDir+"/kept")
	r.call("VolumeDelete", nil, "lost")
	pool.Eventually(r.t, "the image is released", func(ctx context.Context) error {
		if device, err := a.API.Device(ctx, a.ID, pool.DeviceDir); err != nil || device.PendingReleaseSize > 0 {
			return fmt.Errorf("the device is %+v: %w", device, err)
		}
		return nil
	})
	a.Run("mv", host.DiskDir+"/kept", image)
	a.Run("truncate", "--size", "20M", pool.Image(api.Brick{RootDevice: pool.DeviceDir, ID: stray}))
	r.call("UnexplainedList", nil)
	r.call("ClusterCheck", nil)
	r.call("UnexplainedDiscard", nil, a.ID, stray)
	r.call("UnexplainedAdopt", api.AdoptRequest{Volume: "lost"})
	r.call("VolumeDelete", nil, "lost")
}

func (r tour) volumes() {
	r.call("VolumeCreate", api.VolumeCreateRequest{Name: "wide", Size: pool.VolumeSize, Disperse: 3}, "dry-run=true")
	brick := r.via.BrickIn(answerOf[api.Volume](r, "VolumeCreate", pool.Replica3("data")))
	brick = r.via.BrickIn(answerOf[api.Volume](r, "ReplaceBrick", api.ReplaceBrickRequest{SrcPeerID: brick.PeerID.String(), SrcBrickPath: brick.Path}, "data"))
	r.call("VolumeExpand", api.VolumeExpandRequest{Capacity: pool.VolumeSize}, "data")
	r.call("EditVolume", api.VolumeEditRequest{Metadata: map[string]string{"owner": "ops"}}, "data")
	r.call("VolumeStart", nil, "data")
	r.pool.AwaitHealth("data", api.HealthHealthy)
	r.call("VolumeList", nil, "key=owner&value=ops&limit=10&after=a")
	for _, operation := range []string{"VolumeInfo", "VolumeStatus", "VolumeBricksStatus", "SelfHealInfo"} {
		r.call(operation, nil, "data")
	}
	r.call("SelfHeal", nil, "data", "type=index")
	r.call("SelfHealInfo2", nil, "data", api.HealViewSummary)
	r.call("Split-Brain-Operations", api.SplitBrainRequest{Host: r.via.Name(), Brick: brick.Path}, "data", api.PolicySourceBrick)
	r.call("VolumeStop", nil, "data")
	r.call("VolumeStart", api.VolumeStartRequest{ForceStartBricks: true}, "data")
}

// jobs uses a layout fix that waits for its volume's start.
func (r tour) jobs() {
	r.call("VolumeCreate", api.VolumeCreateRequest{Name: "wider", Size: pool.VolumeSize})
	r.call("VolumeStart", nil, "wider")
	r.call("VolumeStop", nil, "wider")
	r.call("VolumeExpand", api.VolumeExpandRequest{Distribute: 2}, "wider")
	id := awaitJob(r.t, r.via, "layout-fix", "wider", api.JobBlocked, "").ID
	for _, operation := range []string{"JobPause", "JobInfo", "JobResume"} {
		r.call(operation, nil, id)
	}
	r.call("VolumeDelete", nil, "wider")
}

func (r tour) options() {
	const name = "performance.write-behind"
	levels := api.OptionLevels{AllowAdvanced: true}
	group := api.OptionGroup{Name: "mine", Options: []api.GroupOption{{Name: name, OnValue: "off"}}}
	r.call("OptionGroupCreate", api.OptionGroupRequest{OptionGroup: group, OptionLevels: levels})
	r.call("VolumeOptions", api.OptionSetRequest{Options: map[string]string{name: "off"}, OptionLevels: levels}, "data")
	r.call("VolumeOptionsGet", nil, "data")
	r.call("VolumeOptionGet", nil, "data", name)
	r.call("VolumeReset", api.OptionResetRequest{All: true}, "data")
	r.call("OptionGroupDelete", nil, "mine")
	r.call("SetClusterOptions", api.ClusterOptionsRequest{Options: map[string]string{api.ClusterAllowDegraded: "off"}})
}

func (r tour) webhooks() {
	self, err := os.Executable()
	require.NoError(r.t, err)
	r.via.Install(sinkName, self)
	r.via.Background(sinkName, r.via.Address(sinkPort))
	hook := api.Webhook{URL: "http://" + r.via.Address(sinkPort) + "/keep"}
	r.call("EventsWebhookTest", hook)
	r.call("EventsWebhookAdd", hook)
	r.call("EventsWebhookList", nil)
	r.call("EventsWebhookDelete", hook)
	r.call("EventsList", nil, "limit=5")
}

func (r tour) rest() {
	r.call("StatusPageFile", nil, "main.js")
	r.call("SetVoters", api.VotersRequest{Count: 3})
	r.call("GetBackup", nil, answerOf[api.Backup](r, "MakeBackup", nil).Name)
	for id := range r.routes {
		if r.isView(id) {
			r.call(id, nil)
		}
	}
}
