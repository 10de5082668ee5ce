package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// awaitCLI repeats a command until it exits with status and has said each of the words.
func awaitCLI(t *testing.T, via *pool.Peer, line string, status int, words ...string) {
	t.Helper()
	pool.Eventually(t, fmt.Sprintf("'glustercli %s' exits with %d and says %q", line, status, words), func(ctx context.Context) error {
		result, err := via.TryCLI(ctx, strings.Fields(line)...)
		if result.ExitCode == 0 && err != nil {
			return err
		}
		said := result.Stdout + result.Stderr
		matches := result.ExitCode == status
		for _, word := range words {
			matches = matches && strings.Contains(said, word)
		}
		if !matches {
			return fmt.Errorf("it exited with %d and said:\n%s", result.ExitCode, said)
		}
		t.Logf("$ glustercli %s\n%s", line, said)
		return nil
	})
}

func TestEachCommonFaultGivesAMessageThatLeadsToItsFix(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 3})
	a, b, c := p.Peers[0], p.Peers[1], p.Peers[2]
	// With a backup in hand, none can fail for lack of quorum and leave a warning.
	awaitCLI(t, a, "cluster backup", 0)
	awaitCLI(t, a, "status", 0, "OK", "glustercli device add")

	awaitCLI(t, a, "device add a "+pool.DeviceDir, 1, "refused", pool.DeviceDir)
	for _, peer := range p.Peers {
		peer.Run("mkdir", pool.DeviceDir)
	}
	a.CLI("device", "add", "A,"+b.Host.Address().String()+","+c.ID.String(), pool.DeviceDir+"/", "--size", "200 MiB")
	require.Contains(t, a.CLI("volume", "create", "data", "--size", "64m", "--replica", "3", "--start"), "mount -t glusterfs")
	awaitCLI(t, b, "status", 0, "quorum, 3 of 3 voters ready, can lose 1 more", "1 Healthy")

	// A full device.
	awaitCLI(t, a, "volume create big --size 1G --replica 3", 1, "too little free space", "add a device")

	// A wrong secret, and the right one as an editor on Windows would save it.
	a.WriteFile("/run/wrong", "guess")
	awaitCLI(t, a, "status --secret-file /run/wrong", 1, "different secret", "/run/wrong", "'auth'")
	a.WriteFile("/run/copy", "\uFEFF"+a.Run("cat", pool.SecretPath)+"\r\n")
	awaitCLI(t, a, "status --secret-file /run/copy", 0)

	// A peer off.
	c.PowerOff()
	p.AwaitLiveness()
	awaitCLI(t, a, "volume create more --size 64M --replica 3 --dry-run", 0, "a is online and has room", "c is offline, but")
	require.Contains(t, a.CLI("volume", "create", "more", "--size", "64M", "--disperse", "3"), "The brick on c is deferred")
	awaitCLI(t, a, "status", 2, "no data is at risk", "c is offline", "data, more", "one more failure stops I/O", "start glusterd2 on c")
	a.CLI("volume", "start", "more")
	awaitCLI(t, a, "status", 3, "data at risk in 1 volume", "more, data")

	// A daemon that is not running, and with it lost quorum.
	b.StopDaemon()
	awaitCLI(t, b, "status", 1, "connection refused", "systemctl start glusterd2")
	awaitCLI(t, b, "status --endpoints A/", 3, "NO QUORUM", "b, c are offline", "start the missing voters")
	awaitCLI(t, a, "peer edit a --metadata rack=7", 1, "no quorum", "glustercli status")

	b.StartDaemon()
	c.PowerOn()
	for _, volume := range []string{"data", "more"} {
		awaitCLI(t, a, "volume wait "+volume, 0, string(api.HealthHealthy))
	}
	awaitCLI(t, c, "status", 0, "2 Healthy")
}
