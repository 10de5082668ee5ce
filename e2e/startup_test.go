package e2e

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// The ports of the embedded etcd.
const (
	etcdClientPort = 2379
	etcdPeerPort   = 2380
)

// squat has another program listen on a port, and returns its process id.
func squat(t *testing.T, peer *pool.Peer, port int) int {
	t.Helper()
	peer.Install("busybox", "/bin/busybox")
	squatter := peer.Background("busybox", "httpd", "-f", "-h", "/tmp", "-p", "0.0.0.0:"+strconv.Itoa(port))
	pool.Eventually(t, "the port is taken", func(ctx context.Context) error {
		result, err := peer.Try(ctx, "ss", "-Hltnp", fmt.Sprintf("sport = :%d", port))
		if err == nil && !strings.Contains(result.Stdout, fmt.Sprintf("pid=%d,", squatter.PID())) {
			return errors.New("its listeners are: " + result.Stdout)
		}
		return err
	})
	return squatter.PID()
}

func TestALoneDaemonWithNoConfigurationServesAVolume(t *testing.T) {
	p := newPool(t, pool.Spec{Client: true})
	a := p.NewPeer()
	a.Run("rm", pool.SecretPath)
	a.UseDefaults = true
	a.StartDaemon()
	require.Regexp(t, "^[0-9a-f]{64}$", a.Run("cat", pool.SecretPath))
	require.Regexp(t, "0$", a.Run("stat", "-c", "%a", pool.SecretPath), "others may read the secret")
	p.AwaitVoters(1)

	a.Run("mkdir", pool.DeviceDir)
	a.CLI("device", "add", "a", pool.DeviceDir, "--provisioner", "loop")
	a.CLI("volume", "create", "data", "--size", "320M")
	a.CLI("volume", "start", "data")
	m := p.Client.Mount(a, "data")
	files := m.Write(1, 10)
	m.Unmount()
	p.AwaitHealth("data", api.HealthHealthy)

	a.PowerOff()
	a.PowerOn()
	require.Equal(t, "xfs", a.AwaitBrickOnline("data").FSType)
	m = a.Mount(a, "data")
	m.RequireFiles(files)
	m.Unmount()

	a.Stop("data")
	a.Delete("data")
	requireEmpty(t, a)
}

func TestADaemonThatCannotWorkSaysWhyInOneLine(t *testing.T) {
	p := newPool(t, pool.Spec{})
	a := p.NewPeer()
	expect := func(cause string, flags ...string) {
		t.Helper()
		result, err := a.Try(t.Context(), append([]string{"glusterd2"}, flags...)...)
		require.Positive(t, result.ExitCode, "%s: %v", cause, err)
		output := strings.TrimSpace(result.Stdout + result.Stderr)
		assert.Contains(t, output, cause)
		assert.NotContains(t, output, "\n", cause)
	}

	hidden := a.Hide("glusterfsd")
	expect("glusterfs")
	hidden.Mend()

	for _, port := range []int{pool.ClientPort, pool.PeerPort, etcdClientPort, etcdPeerPort} {
		squatter := squat(t, a, port)
		expect(strconv.Itoa(port))
		a.Kill(squatter)
	}

	for _, flag := range []string{"--localstatedir", "--rundir", "--logdir"} {
		expect("/usr/read-only", flag, "/usr/read-only")
	}

	// None of the failures has left anything that is in the way.
	a.StartDaemon()
}
