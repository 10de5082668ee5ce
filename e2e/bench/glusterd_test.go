package bench

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// glusterd is a pool of the stock daemon, with its package's configuration.
type glusterd struct {
	hosts   *site
	daemons []host.Process
}

func (r *run) newGlusterd(d disks) *glusterd {
	config, err := os.ReadFile("/etc/glusterfs/glusterd.vol")
	require.NoError(r, err, "install glusterfs-server")
	g := &glusterd{hosts: r.newSite("glusterd", d)}
	for _, h := range g.hosts.servers {
		// Its state goes where Bricklayer's does. It gets none of the package's
		// hook scripts, which would only slow it.
		const furnish = `mount --mkdir --bind "$1" /var/lib/glusterd; mkdir /etc/glusterfs; printf %s "$2" >/etc/glusterfs/glusterd.vol`
		_, err := g.hosts.shell(h, furnish, host.StateDir, string(config))
		require.NoError(r, err)
		daemon, err := h.Start(host.Command{Args: []string{"glusterd", "--no-daemon", "--log-level", "INFO"}})
		require.NoError(r, err)
		g.daemons = append(g.daemons, daemon)
	}
	for i := range replicas {
		g.awaitPeers(i, 0)
	}
	for _, h := range g.hosts.servers[1:] {
		require.NoError(r, g.order(0, "peer probe "+h.Name()))
	}
	for i := range replicas {
		g.awaitPeers(i, replicas-1)
	}
	return g
}

func (g *glusterd) awaitPeers(via, connected int) {
	pool.Eventually(g.hosts.run, fmt.Sprintf("glusterd has %d peers", connected), func(context.Context) error {
		status, err := g.hosts.shell(g.hosts.servers[via], "gluster peer status")
		if err == nil && strings.Count(status, "Peer in Cluster (Connected)") != connected {
			return fmt.Errorf("it says %s", status)
		}
		return err
	})
}

// multiplexed turns multiplexing on. glusterd would put more bricks in a process
// than a low limit on open files has room for, so it is then told how many fit.
func (g *glusterd) multiplexed() *glusterd {
	const filesPerBrick, usualBricks = 320, 250
	r := g.hosts.run
	require.NoError(r, g.order(0, "volume set all "+multiplexOption+" on"))
	var files syscall.Rlimit
	require.NoError(r, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files))
	if fit := files.Max / filesPerBrick; fit < usualBricks {
		require.NoError(r, g.order(0, fmt.Sprint("volume set all cluster.max-bricks-per-process ", fit)))
	}
	g.hosts.name += ", multiplexing on"
	return g
}

// order gives commands to one run of the client, which is slow to start.
func (g *glusterd) order(via int, commands ...string) error {
	cmd := host.Command{Args: []string{"gluster", "--mode=script"}, Stdin: strings.NewReader(strings.Join(commands, "\n") + "\n")}
	said, err := g.hosts.command(g.hosts.servers[via], cmd)
	if err == nil && strings.Count(said, ": success") != len(commands) {
		return fmt.Errorf("gluster answers %q with %q", commands, said)
	}
	return err
}

func (g *glusterd) site() *site { return g.hosts }

func (g *glusterd) source(volume string) string { return "a:/" + volume }

func (g *glusterd) makeDisks(volume string) error {
	return g.hosts.onServers(func(_ int, h host.Host) error {
		_, err := g.hosts.shell(h, g.hosts.diskScript(), g.hosts.diskArgs(volume)...)
		return err
	})
}

func createCommand(volume string) string {
	return fmt.Sprintf("volume create %s replica 3 a:%[2]s b:%[2]s c:%[2]s", volume, brickDir(volume))
}

func (g *glusterd) createStarted(volume string) error {
	if err := g.makeDisks(volume); err != nil {
		return err
	}
	return g.order(0, createCommand(volume), "volume start "+volume)
}

func (g *glusterd) retire(volume string) error {
	if err := g.order(0, "volume stop "+volume, "volume delete "+volume); err != nil {
		return err
	}
	return g.hosts.dropDisks(volume)
}
