//go:build docker

// Package install tests the ways to install Bricklayer, on clean containers
// that have only the package's dependencies and run under systemd.
package install

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/quickstart"
)

const (
	top      = "../.."
	patience = 5 * time.Minute
	tick     = 500 * time.Millisecond

	// imageEnv names an image with the packages that are listed beside this file.
	imageEnv = "BRICKLAYER_CLEAN_IMAGE"

	// boot lets systemd write to the container's own control groups, which the
	// engine mounts read-only.
	boot = `for dir in $(findmnt -nlR -o TARGET /sys/fs/cgroup); do mount -o remount,bind,rw "$dir"; done; exec /lib/systemd/systemd`
)

func names() []string { return []string{"a", "b", "c"} }

// hosts is three containers on a network of their own.
type hosts struct {
	t       *testing.T
	network string
}

func newHosts(t *testing.T) hosts {
	image := os.Getenv(imageEnv)
	require.NotEmpty(t, image, `run these tests with "make e2e-package"`)
	h := hosts{t: t, network: "bricklayer-install-" + strings.ToLower(rand.Text()[:12])}
	label := "bricklayer.e2e=" + h.network
	sweeper, err := host.NewSweeper(`set -e
		docker ps -aq --filter "label=$1" | xargs -rn1 docker rm -fv
		docker network ls -q --filter "label=$1" | xargs -r docker network rm`, label)
	require.NoError(t, err)
	t.Cleanup(func() {
		for _, name := range names() {
			if t.Failed() {
				log, err := output(context.Background(), nil, "docker", "exec", h.container(name), "journalctl", "-n", "60", "-o", "short-precise")
				t.Logf("the journal of %s (%v):\n%s", name, err, log)
			}
		}
		assert.NoError(t, sweeper.Sweep())
	})

	// A host keeps its address across boots only on a network whose subnet was named.
	create := []string{"docker", "network", "create", "--internal", "--label", label, h.network}
	outside(t, nil, create...)
	subnet := outside(t, nil, "docker", "network", "inspect", "--format", "{{(index .IPAM.Config 0).Subnet}}", h.network)
	outside(t, nil, "docker", "network", "rm", h.network)
	outside(t, nil, append(create, "--subnet", subnet)...)
	address := netip.MustParsePrefix(subnet).Addr().Next() // the gateway
	for _, name := range names() {
		address = address.Next()
		outside(t, nil, "docker", "run", "--detach", "--pull", "never", "--label", label, "--name", h.container(name),
			"--ip", address.String(), "--cap-add", "NET_ADMIN",
			"--hostname", name, "--network", h.network, "--network-alias", name, "--env", "container=docker",
			"--cap-add", "SYS_ADMIN", "--cap-add", "SYS_PTRACE", "--security-opt", "apparmor=unconfined", "--device", "/dev/fuse",
			"--device-cgroup-rule", "b 7:* rwm", "--device-cgroup-rule", "c 10:237 rwm",
			"--tmpfs", "/run", "--volume", "/srv", "--volume", "/var/lib/glusterd2", image, "sh", "-ec", boot)
	}
	for _, name := range names() {
		h.until(name, "systemctl is-active multi-user.target")
	}
	return h
}

func (h hosts) container(name string) string { return h.network + "-" + name }

func output(ctx context.Context, env []string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env, cmd.Stderr, cmd.WaitDelay = append(os.Environ(), env...), &stderr, time.Second
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%q: %w\n%s%s", args, err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), err
}

// outside runs a command on the machine.
func outside(t *testing.T, env []string, args ...string) string {
	t.Helper()
	out, err := output(t.Context(), env, args...)
	require.NoError(t, err)
	return out
}

func (h hosts) shell(name, script string) []string {
	return []string{"docker", "exec", h.container(name), "timeout", fmt.Sprint(patience.Seconds()), "sh", "-ec", script}
}

// on runs a script on a host.
func (h hosts) on(name, script string) string {
	h.t.Helper()
	return outside(h.t, nil, h.shell(name, script)...)
}

// until runs a script on a host until it succeeds.
func (h hosts) until(name, script string) {
	h.t.Helper()
	require.EventuallyWithT(h.t, func(c *assert.CollectT) {
		_, err := output(h.t.Context(), nil, h.shell(name, script)...)
		assert.NoError(c, err)
	}, patience, tick)
}

func (h hosts) copyIn(from, to string) {
	h.t.Helper()
	for _, name := range names() {
		outside(h.t, nil, "docker", "cp", from, h.container(name)+":"+to)
	}
}

// runMainJob follows the README, and requires a working volume with three copies.
func (h hosts) runMainJob() {
	h.t.Helper()
	quickstart.Follow(h.t, top+"/README.md", h.on)
	h.requireWriteReachesEveryBrick("first")
}

func (h hosts) requireWriteReachesEveryBrick(file string) {
	h.t.Helper()
	h.on("a", "echo written | dd of="+quickstart.MountPoint+"/"+file+" conv=fsync status=none")
	for _, name := range names() {
		h.until(name, "find /run/glusterd2/bricks -name "+file+" -exec cat {} + | grep -x written")
	}
}
