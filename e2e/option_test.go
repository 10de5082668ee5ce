package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func setOptions(t *testing.T, via *pool.Peer, volume string, options map[string]string) api.Volume {
	t.Helper()
	v, err := via.API.SetVolumeOptions(t.Context(), volume, api.OptionSetRequest{Options: options, OptionLevels: api.OptionLevels{AllowAdvanced: true}})
	require.NoError(t, err)
	return v
}

// awaitOutput waits until what a script prints, on either stream, has a text.
func awaitOutput(t *testing.T, n *pool.Node, want, script string, args ...string) {
	t.Helper()
	pool.Eventually(t, fmt.Sprintf("%q prints %q on %s", script, want, n.Name()), func(ctx context.Context) error {
		result, _ := n.Try(ctx, slices.Concat([]string{"sh", "-c", "exec 2>&1; " + script, "sh"}, args)...)
		if !strings.Contains(result.Stdout, want) {
			return fmt.Errorf("it prints %q", result.Stdout)
		}
		return nil
	})
}

const (
	printOwner   = `stat -c %u:%g "$1"`
	tryWrite     = `echo x >"$1/probe" && echo written`
	printCaches  = `cd "$1/.meta/graphs/active" && echo "<$(ls | grep -E 'write-behind|io-cache|shard' | sort | xargs)>"`
	printPrivate = `cat "$1/.meta/graphs/active/$2/private"`
)

func TestOptionsReachLiveMountsBricksAndTheHealer(t *testing.T) {
	p, a, b, c := threePeers(t)
	request := pool.Replica3("data")
	request.Options, request.AllowAdvancedOptions = map[string]string{"storage.owner-uid": "1000"}, true
	volume := a.CreateStarted(request)
	mount := p.Client.Mount(a, "data")
	awaitOutput(t, p.Client, "1000:0", printOwner, mount.Dir)
	pid := c.AwaitBrickOnline("data").PID

	// The client changes in place, and then switches graphs, under load.
	writer := mount.StartWriter(1)
	b.CLI("volume", "set", "data", "--advanced", "network.ping-timeout", "30", "storage.owner-gid", "2000")
	awaitOutput(t, p.Client, "ping_timeout = 30\n", printPrivate, mount.Dir, "data-client-0")
	for _, peer := range p.Peers {
		awaitOutput(t, peer.Node, "1000:2000", printOwner, peer.BrickIn(volume).Path)
	}
	awaitOutput(t, p.Client, "<data-write-behind>", printCaches, mount.Dir)
	c.CLI("volume", "set", "data", "--advanced", "performance.write-behind", "no", "performance/io-cache", "Enable")
	awaitOutput(t, p.Client, "<data-io-cache>", printCaches, mount.Dir)
	writer.AwaitProgress()
	// The translator reads this one only when it starts.
	setOptions(t, a, "data", map[string]string{"quick-read.max-file-size": "32K"})
	awaitOutput(t, p.Client, "max_file_size = 32768\n", printPrivate, mount.Dir, "data-quick-read")
	writer.AwaitProgress()
	files := writer.Stop()

	setOptions(t, a, "data", map[string]string{"features.read-only": "on"})
	awaitOutput(t, p.Client, "Read-only file system", tryWrite, mount.Dir)
	mount.RequireFiles(files)
	a.CLI("volume", "reset", "data", "--all")
	awaitOutput(t, p.Client, "written", tryWrite, mount.Dir)
	awaitOutput(t, p.Client, "<data-write-behind>", printCaches, mount.Dir)
	awaitOutput(t, p.Client, "ping_timeout = 42\n", printPrivate, mount.Dir, "data-client-0")

	// Bricks drop a client that is no longer allowed, and take it back. It must
	// not find them in between: a mount that is rejected unmounts itself.
	allowAgain := func(gid string) {
		t.Helper()
		a.CLI("volume", "reset", "data", "auth.allow")
		// A brick that shows a later change has taken this one.
		setOptions(t, a, "data", map[string]string{"storage.owner-gid": gid})
		for _, peer := range p.Peers {
			awaitOutput(t, peer.Node, ":"+gid, printOwner, peer.BrickIn(volume).Path)
		}
	}
	// The graph of the reset may still be connecting.
	mount.AwaitBricks(3)
	reopen := p.Client.ShutPort(pool.ClientPort)
	setOptions(t, a, "data", map[string]string{"auth.allow": "192.0.2.*"})
	mount.AwaitBricks(0)
	allowAgain("3000")
	reopen()
	awaitOutput(t, p.Client, "written", tryWrite, mount.Dir)
	mount.AwaitBricks(3)
	require.Equal(t, pid, c.AwaitBrickOnline("data").PID, "no brick was restarted")

	// The self-heal daemon logs each graph that it is given.
	setOptions(t, a, "data", map[string]string{"cluster.self-heal-daemon": "off"})
	for _, peer := range p.Peers {
		awaitOutput(t, peer.Node, "option self-heal-daemon off", `cat "$1/glustershd.log"`, host.LogDir)
	}
	c.PowerOff()
	files = files.With(mount.Write(2, 3))
	c.PowerOn()
	require.Contains(t, fmt.Sprint(p.AwaitHealth("data", api.HealthHealing).Health.Reasons), "cluster.self-heal-daemon")
	// The pool's own processes are let in whatever auth.allow says.
	mount.Unmount()
	setOptions(t, a, "data", map[string]string{"cluster.self-heal-daemon": "on", "auth.allow": "192.0.2.*"})
	p.AwaitHealth("data", api.HealthHealthy)
	requireOnEveryBrick(p, volume, files)

	// A group shards large files from then on, which no reset undoes.
	allowAgain("4000")
	mount = p.Client.Mount(b, "data")
	a.CLI("volume", "set", "data", "--advanced", "group", "virt", "features.shard-block-size", "4MB")
	awaitOutput(t, p.Client, "<data-shard data-write-behind>", printCaches, mount.Dir)
	mount.AwaitBricks(3)
	sum := p.Client.Run("sh", "-c", `head -c 9M /dev/urandom | tee "$1/image" | sha256sum; sync "$1/image"`, "sh", mount.Dir)
	require.Len(t, strings.Fields(a.Run("ls", a.BrickIn(volume).Path+"/.shard")), 2)
	a.CLI("volume", "reset", "data", "--all")
	require.Equal(t, sum, p.Client.Run("sh", "-c", `sha256sum <"$1/image"`, "sh", p.Client.Mount(c, "data").Dir))
}

func TestADaemonThatWasDownCatchesUpWithAStopAndAnOption(t *testing.T) {
	_, a, b, c := threePeers(t)
	stopped := a.CreateStarted(pool.Replica3("stopped"))
	tuned := a.CreateStarted(pool.Replica3("tuned"))
	c.AwaitBrickOnline("stopped")
	leftover, kept := c.BrickIn(stopped), c.AwaitBrickOnline("tuned").PID

	c.StopDaemon()
	a.Stop("stopped")
	b.CLI("volume", "option-group", "create", "owned", "storage.owner-uid", "1234", "--advanced")
	require.Equal(t, api.HealthDegraded, setOptions(t, a, "tuned", map[string]string{"owned": "on"}).Health.Status)
	awaitOutput(t, a.Node, "1234:0", printOwner, a.BrickIn(tuned).Path)
	require.Equal(t, "0:0", c.Run("stat", "-c", "%u:%g", c.BrickIn(tuned).Path))
	require.True(t, c.Holds(leftover))

	c.StartDaemon()
	awaitOutput(t, c.Node, "1234:0", printOwner, c.BrickIn(tuned).Path)
	require.Equal(t, kept, c.AwaitBrickOnline("tuned").PID, "the brick was adopted, not restarted")
	pool.Eventually(t, "the brick of the stopped volume has ended", func(context.Context) error {
		if c.Holds(leftover) {
			return fmt.Errorf("a process has %s open", leftover.Path)
		}
		return nil
	})
	require.Contains(t, c.CLI("volume", "option-group", "list", "owned"), "storage/posix.brick-uid")

	// What stock GlusterFS lists for a volume can be pasted as it is.
	a.CLI("volume", "set", "tuned", "nfs.disable", "on", "transport.address-family", "inet", "io-thread-count", "32", "group", "distributed-virt")
	a.CLI("volume", "set", "tuned", "Options Reconfigured:\nstorage.owner-gid: 36\nauth.allow: *\nuser.cifs: off\nserver.allow-insecure: on\n"+
		"performance.parallel-readdir: off\nstorage.fips-mode-rchecksum: on\n")
	awaitOutput(t, c.Node, "1234:36", printOwner, c.BrickIn(tuned).Path)
}

func TestVolumeSetAndVolumeStartEachProvisionABrickThatFailed(t *testing.T) {
	// After this many failures in a row, the next retry is this far away.
	const failures, pause = 7, 10 * time.Second
	_, a, _, c := threePeers(t)
	set := func(name string) api.Volume {
		return setOptions(t, a, name, map[string]string{"cluster.eager-lock": "off"})
	}

	// try returns an error if it was too slow to show what made the brick.
	try := func(name string, trigger func(string) api.Volume) error {
		fault := c.Break("mkfs.xfs")
		attempts := func() []time.Time {
			runs, err := fault.Runs(t.Context())
			require.NoError(t, err)
			return runs
		}
		require.False(t, c.BrickIn(a.Create(pool.Replica3(name))).Provisioned)
		for range failures {
			before := len(attempts())
			require.False(t, c.BrickIn(set(name)).Provisioned)
			require.Greater(t, len(attempts()), before, "each set tries the brick")
		}
		last := slices.MaxFunc(attempts(), time.Time.Compare)
		fault.Mend()
		early, made := c.BrickIn(a.Volume(name)).Provisioned, c.BrickIn(trigger(name)).Provisioned
		if took := time.Since(last); took >= pause {
			// The next try breaks mkfs again.
			c.AwaitBrick(name, "is made", func(b api.BrickStatus) bool { return b.Info.Provisioned })
			return fmt.Errorf("after %s the retry was due", took)
		}
		require.False(t, early, name)
		require.True(t, made, name)
		return nil
	}

	var name string
	tries := 0
	for _, trigger := range []func(string) api.Volume{set, a.Start} {
		pool.Eventually(t, "a request makes a brick ahead of its retry", func(context.Context) error {
			tries++
			name = fmt.Sprint("v", tries)
			return try(name, trigger)
		})
	}
	c.AwaitBrickOnline(name)
}

func TestEverySwitchCanBeFlippedUnderALiveMount(t *testing.T) {
	p, a, _, _ := threePeers(t)
	for _, request := range []api.VolumeCreateRequest{pool.Replica3("copies"), {Name: "coded", Size: pool.VolumeSize, Disperse: 3}, pool.Replica3("shared")} {
		// Only a brick with a process of its own takes the server's switches while it runs.
		shared := request.Name == "shared"
		p.SetMultiplex(shared)
		name := a.CreateStarted(request).Name
		mount, pid := p.Client.Mount(a, name), a.AwaitBrickOnline(name).PID
		files := mount.Write(1, 2)
		options, err := a.API.VolumeOptions(t.Context(), name)
		require.NoError(t, err)
		// Translators go first, so that their options have an effect.
		setOptions(t, a, name, map[string]string{"read-ahead": "on", "readdir-ahead": "on", "io-cache": "on", "nl-cache": "on", "shard": "on"})
		awaitOutput(t, p.Client, "io-cache", printCaches, mount.Dir)

		foreign := map[string]string{"copies": "cluster/disperse", "coded": "cluster/replicate", "shared": "cluster/disperse"}[name]
		flipped := map[string]string{"network.ping-timeout": "30"}
		for _, o := range options {
			kind, key, _ := strings.Cut(o.Name, ".")
			// These drop translators, take away the right to write, or need a stop.
			skip := strings.HasSuffix(kind, "/"+key) || slices.Contains([]string{"ctime", "root-squash", "all-squash", "transport.socket.keepalive"}, key)
			skip = skip || (shared && kind == "protocol/server")
			if opposite, ok := map[string]string{"on": "off", "off": "on"}[o.Value]; ok && !skip && kind != foreign && key != "mandatory-locking" {
				flipped[o.Name] = opposite
			}
		}
		require.Greater(t, len(flipped), 50)
		setOptions(t, a, name, flipped)
		awaitOutput(t, p.Client, "ping_timeout = 30\n", printPrivate, mount.Dir, name+"-client-0")
		files = files.With(mount.Write(2, 2))

		a.CLI("volume", "reset", name, "--all")
		awaitOutput(t, p.Client, "ping_timeout = 42\n", printPrivate, mount.Dir, name+"-client-0")
		files = files.With(mount.Write(3, 2))
		p.AwaitHealth(name, api.HealthHealthy)
		setOptions(t, a, name, map[string]string{"features.read-only": "on"})
		awaitOutput(t, p.Client, "Read-only file system", tryWrite, mount.Dir)
		p.Client.Mount(a, name).RequireFiles(files)
		require.Equal(t, pid, a.AwaitBrickOnline(name).PID, "no brick crashed")
	}
}
