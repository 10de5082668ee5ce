package glustercli

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/connect"
	"github.com/bricklayer-storage/bricklayer/internal/version"
)

func (r result) succeeded(t *testing.T) result {
	t.Helper()
	require.Zero(t, r.status, r.stderr)
	return r
}

func (r result) failedWith(t *testing.T, texts ...string) {
	t.Helper()
	assert.Equal(t, 1, r.status)
	for _, text := range texts {
		assert.Contains(t, r.stderr, text)
	}
}

func (p *pool) write(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(p.dir, name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func TestVersionNeedsNoDaemon(t *testing.T) {
	p := newPool(t)
	p.env[connect.EnvEndpoints] = "not an endpoint"
	for _, line := range []string{"version", "--version"} {
		assert.Equal(t, "glustercli "+version.String()+"\n", p.run(t, line, "").succeeded(t).stdout)
	}
}

func TestEachSourceOfTheSecretOverridesTheNext(t *testing.T) {
	p := newPool(t)
	right, wrong := p.write(t, "right", poolSecret), p.write(t, "wrong", "other\n")
	p.write(t, "auth", poolSecret)
	p.env[connect.EnvSecret] = ""
	p.run(t, "peer list", "").succeeded(t)
	p.env[connect.EnvSecret] = "wrong"
	p.run(t, "peer list", "").failedWith(t, "different secret", "came from $GD2_AUTH_SECRET")
	p.run(t, "peer list --secret-file "+right, "").succeeded(t)
	p.run(t, "peer list --secret-file "+wrong, "").failedWith(t, "came from "+wrong)
	p.run(t, "peer list --secret "+poolSecret+" --secret-file "+wrong, "").succeeded(t)
}

func TestASecretFileMayHaveGainedALineEndingOrAByteOrderMark(t *testing.T) {
	p := newPool(t)
	for _, text := range []string{poolSecret + "\n", poolSecret + "\r\n", "\uFEFF" + poolSecret + "\r\n"} {
		r := p.run(t, "volume stop data --secret-file "+p.write(t, "copy", text), "").succeeded(t)
		assert.Len(t, r.changes, 1, "%q", text)
	}
}

func TestAChangeGoesToTheEndpointThatHasQuorum(t *testing.T) {
	p, cutOff, dying := newPool(t), newPool(t), newPool(t)
	cutOff.on("GET /v1/cluster/status", stale(clusterStatus()))
	dying.on("GET /v1/cluster/status", hangUp())
	r := p.run(t, "volume stop data --endpoints "+dying.url+","+cutOff.url+","+p.url+",", "").succeeded(t)
	assert.Len(t, r.changes, 1)
	assert.Empty(t, r.stderr)

	r = cutOff.run(t, "volume stop data --endpoints "+dying.url+","+cutOff.url, "").succeeded(t)
	assert.Len(t, r.changes, 1, "with no quorum anywhere, it goes to the first that answers")
}

func TestAReadGoesOnPastADaemonThatHangsUp(t *testing.T) {
	p, dying := newPool(t), newPool(t)
	dying.on("GET /v1/peers", hangUp())
	p.run(t, "peer list --endpoints "+dying.url+","+p.url, "").succeeded(t)
}

func TestAMissingSecretIsExplained(t *testing.T) {
	p := newPool(t)
	p.env[connect.EnvSecret] = ""
	p.run(t, "peer list", "").failedWith(t, "No secret was sent", "no such file", "--secret-file")
	p.run(t, "peer list --secret-file "+p.dir, "").failedWith(t, "--secret-file", "is a directory")
	p.run(t, "peer list --secret-file "+p.write(t, "empty", ""), "").failedWith(t, "is empty")
}

func TestADaemonThatIsNotRunningIsExplainedOrPassedOver(t *testing.T) {
	p := newPool(t)
	stopped := httptest.NewServer(p)
	stopped.Close()
	p.run(t, "peer list --endpoints "+stopped.URL, "").failedWith(t, "connection refused", "Is glusterd2 running")
	p.run(t, "peer list --endpoints "+stopped.URL+","+strings.TrimPrefix(p.url, "http://")+"/", "").succeeded(t)
}

func TestTLSTrustComesFromTheFlags(t *testing.T) {
	p := newPool(t)
	p.run(t, "peer list --endpoints "+strings.Replace(p.url, "http", "https", 1), "").failedWith(t, "does not use TLS")
	server := httptest.NewTLSServer(p)
	defer server.Close()
	p.env[connect.EnvEndpoints] = server.URL
	ca := p.write(t, "ca", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	p.run(t, "volume wait data", "").failedWith(t, "--cacert")
	p.run(t, "peer list --cacert "+ca, "").succeeded(t)
	p.run(t, "peer list --insecure", "").succeeded(t)
	p.run(t, "peer list --cacert "+p.write(t, "junk", "junk"), "").failedWith(t, "no certificate")
}

func TestFailuresOfTheDaemonLeadToTheNextStep(t *testing.T) {
	p := newPool(t)
	p.on("POST /v1/volumes/data/stop",
		refusal(http.StatusServiceUnavailable, "no quorum"), refusal(http.StatusInternalServerError, "oops"), hangUp())
	p.run(t, "volume stop data", "").failedWith(t, "no quorum", "glustercli status")
	p.run(t, "volume stop data", "").failedWith(t, "oops", "request id req-1")
	p.run(t, "volume stop data", "").failedWith(t, "may or may not have been made", "repeating it is safe")
}

func TestStaleAnswersWarnOnceAndLeaveTheOutputClean(t *testing.T) {
	p := newPool(t)
	p.on("GET /v1/peers", stale(somePeers()))
	p.on("GET /v1/volumes/data", stale(degradedVolume()))
	r := p.run(t, "volume info data --json", "").succeeded(t)
	assert.Equal(t, 1, strings.Count(r.stderr, "has no quorum"))
	var v api.Volume
	require.NoError(t, json.Unmarshal([]byte(r.stdout), &v))
	assert.Equal(t, degradedVolume(), v)
}

func TestAStaleYesIsNotOKToStop(t *testing.T) {
	p := newPool(t)
	p.on("GET /v1/peers/"+idC+"/ok-to-stop", stale(api.OKToStop{OK: true}))
	p.run(t, "peer ok-to-stop gamma", "").failedWith(t, "must not be stopped")
}

func TestADeferralIsAnnouncedWithJSONToo(t *testing.T) {
	p := newPool(t)
	assert.Contains(t, p.run(t, "volume create data --size 1G --json", "").succeeded(t).stderr, "gamma is offline")
	peers := somePeers()
	peers[2].Online = true
	p.on("GET /v1/peers", ok(peers))
	assert.Contains(t, p.run(t, "volume create data --size 1G --json", "").succeeded(t).stderr, "gamma is deferred and will be tried again")
}

func TestPeersThatShareANameAreToldApart(t *testing.T) {
	p := newPool(t)
	peers := somePeers()
	peers[2].Name = "ALPHA"
	p.on("GET /v1/peers", ok(peers))
	r := p.run(t, "peer remove alpha", "")
	r.failedWith(t, "several peers", idA, idC)
	assert.Empty(t, r.changes)
	assert.Contains(t, p.run(t, "volume info data", "").stdout, "10.0.0.3:24008")
}

func TestWaitOutlastsRestartsAndTrustsNoStaleAnswer(t *testing.T) {
	p := newPool(t)
	healthy := degradedVolume()
	healthy.Health = api.Health{Status: api.HealthHealthy}
	p.on("GET /v1/volumes/data", ok(degradedVolume()), ok(degradedVolume()), hangUp(), stale(healthy),
		refusal(http.StatusServiceUnavailable, "starting"), ok(healthy))
	r := p.run(t, "volume wait data", "").succeeded(t)
	assert.Equal(t, "Volume data is Healthy.\n", r.stdout)
	assert.Equal(t, 4, strings.Count(r.stderr, "Waiting: "), r.stderr)
}

func TestWaitGivesUpInTime(t *testing.T) {
	newPool(t).run(t, "volume wait data --within 20ms", "").failedWith(t, "gave up after 20ms; last seen:")
}

func TestRolloutWaitEndsWellOnlyWhenItIsDone(t *testing.T) {
	p := newPool(t)
	p.on("GET /v1/cluster/rollout", ok(api.Rollout{State: api.RolloutBlocked, Message: "gamma is away"}), hangUp(),
		ok(api.Rollout{State: api.RolloutDone}), ok(api.Rollout{State: api.RolloutIdle}))
	r := p.run(t, "cluster rollout --wait", "").succeeded(t)
	assert.Contains(t, r.stderr, "Blocked (gamma is away)")
	assert.Len(t, r.changes, 1)
	p.run(t, "cluster rollout --wait", "").failedWith(t, "did not finish")
}

func TestABackupFileIsPrivateAndWholeOrUntouched(t *testing.T) {
	p := newPool(t)
	path := p.write(t, "backup", "previous")
	holds := func(want string) {
		t.Helper()
		got, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
		entries, err := os.ReadDir(p.dir)
		require.NoError(t, err)
		assert.Len(t, entries, 1)
	}
	p.on("GET /v1/cluster/backups/b1.db", ok([]byte("snap")), ok([]byte("snapshot")))
	p.run(t, "cluster backup --output "+path, "").failedWith(t, "got 4 of its 8 bytes")
	holds("previous")
	p.run(t, "cluster backup --output "+path, "").succeeded(t)
	holds("snapshot")
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o600), info.Mode())
}

func TestNoBackupIsMadeForAFileThatCannotBeWritten(t *testing.T) {
	p := newPool(t)
	for _, path := range []string{"", "-", p.dir, filepath.Join(p.dir, "missing", "backup")} {
		r := p.run(t, "cluster backup --output="+path, "")
		r.failedWith(t, "--output")
		assert.Empty(t, r.changes)
	}
}

func TestVerboseShowsRequestsAndNoToken(t *testing.T) {
	p := newPool(t)
	r := p.run(t, "peer list -v", "").succeeded(t)
	assert.Contains(t, r.stderr, "GET "+p.url+"/v1/peers")
	assert.NotContains(t, r.stderr, "bearer")
}

func TestOutputThatCannotBeWrittenIsAFailure(t *testing.T) {
	reader, writer := io.Pipe()
	require.NoError(t, reader.Close())
	assert.Equal(t, 1, Run(t.Context(), Process{Args: []string{"version"}, Stdout: writer, Stderr: io.Discard}))
}
