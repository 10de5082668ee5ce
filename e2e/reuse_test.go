package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// bricksOf names directories on the peer a, one for each digit of order.
func bricksOf(volume, order string) (bricks []string) {
	for _, digit := range order {
		bricks = append(bricks, fmt.Sprintf("a:%s/%s-%c", host.DiskDir, volume, digit))
	}
	return bricks
}

// remake is the command that makes a volume from such directories.
func remake(name, shape, volume, order string) []string {
	return append(strings.Fields("volume create --force --reuse-bricks "+name+" "+shape), bricksOf(volume, order)...)
}

// requireRemakeRefused also requires that no directory has changed.
func requireRemakeRefused(t *testing.T, a *pool.Peer, command []string, cause string) {
	t.Helper()
	const describe = `cd "$1" && getfattr -d -m - -e hex * && ls -A */.glusterfs`
	before := a.Run("sh", "-c", describe, "sh", host.DiskDir)
	result, err := a.TryCLI(t.Context(), command...)
	require.Error(t, err, "%s is accepted", command)
	require.Contains(t, result.Stderr, cause)
	require.Equal(t, before, a.Run("sh", "-c", describe, "sh", host.DiskDir))
}

const (
	listSums = `cd "$1" && sha256sum *`
	// fillFiles writes files of many lengths.
	fillFiles = `cd "$1" && for n in $(seq "$2" "$3"); do head -c $((n * n * 97)) /dev/urandom >f$n; done; sync *`
)

func requireRemade(t *testing.T, p *pool.Pool, a *pool.Peer, command []string, sums string) {
	t.Helper()
	name := command[4]
	a.CLI(command...)
	a.Start(name)
	p.AwaitHealth(name, api.HealthHealthy)
	m := a.Mount(a, name)
	require.Equal(t, sums, a.Run("sh", "-c", listSums, "sh", m.Dir), name)
	m.Unmount()
}

func TestBricksOfStockGlusterdGiveTheirDataOrAreRefused(t *testing.T) {
	p := newPool(t, pool.Spec{})
	a := p.NewPeer()
	a.Run("mount", "--mkdir", "-t", "tmpfs", "none", "/var/lib/glusterd")
	a.WriteFile("/run/glusterd.vol", `volume management
		type mgmt/glusterd
		option working-directory /var/lib/glusterd
		option transport-type socket
		option transport.socket.listen-port 24007
	end-volume
	`)
	glusterd := a.Background("glusterd", "--no-daemon", "--volfile", "/run/glusterd.vol")
	awaitOutput(t, a.Node, "Number of Peers", "gluster peer status")
	gluster := func(words string, more ...string) {
		a.Run(append(strings.Fields("gluster --mode=script volume "+words), more...)...)
	}
	sums := map[string]string{}
	for _, v := range []struct{ name, shape, order string }{
		{"behind", "replica 3", "012"}, {"coded", "disperse 6 redundancy 2", "012345"}, {"cut", "replica 3 arbiter 1", "012"},
	} {
		gluster("create "+v.name+" "+v.shape, append(bricksOf(v.name, v.order), "force")...)
		if v.name == "cut" {
			gluster("set cut features.shard on features.shard-block-size 4MB")
		}
		gluster("start " + v.name)
		m := a.Mount(a, v.name)
		m.AwaitBricks(len(v.order))
		a.Run("sh", "-c", fillFiles, "sh", m.Dir, "1", "12")
		if v.name == "cut" {
			a.Run("dd", "if=/dev/urandom", "of="+m.Dir+"/large", "bs=1M", "count=9", "conv=fsync")
		} else {
			// The last brick misses overwrites, creates and deletes.
			last := fmt.Sprintf("/run/gluster/vols/%s/*-%d.pid", v.name, len(v.order)-1)
			pid, err := strconv.Atoi(a.Run("sh", "-c", "cat "+last))
			require.NoError(t, err)
			a.Kill(pid)
			m.AwaitBricks(len(v.order) - 1)
			a.Run("sh", "-c", fillFiles+"; rm f1 f2", "sh", m.Dir, "7", "18")
		}
		sums[v.name] = a.Run("sh", "-c", listSums, "sh", m.Dir)
		m.Unmount()
	}
	gluster("stop behind")
	gluster("stop coded")
	require.NoError(t, glusterd.Signal(syscall.SIGKILL))
	_, err := glusterd.Wait(t.Context())
	require.NoError(t, err)
	for _, healer := range a.Processes("glusterfs") {
		a.Kill(healer.PID)
	}
	a.StartDaemon()

	const replica, arbiter, disperse = "--replica 3", "--replica 2 --arbiter 1", "--disperse 6 --redundancy 2"
	requireRemakeRefused(t, a, remake("cut", arbiter, "cut", "012"), "is still served")
	for _, brick := range a.Processes("glusterfsd") {
		a.Kill(brick.PID)
	}
	awaitOutput(t, a.Node, "<>", `echo "<$(pidof glusterfsd)>"`)
	requireRemakeRefused(t, a, remake("other", replica, "behind", "012"), "pending heals for behind-client-2")
	requireRemakeRefused(t, a, remake("behind", replica, "behind", "021"), "pending heals for behind-client-2")
	requireRemakeRefused(t, a, remake("behind", replica, "behind", "019"), "nothing would heal it")
	requireRemakeRefused(t, a, remake("behind", "", "behind", "012"), "hold the same files")
	inOrder := "list them as " + strings.Join(bricksOf("coded", "012345"), " ")
	requireRemakeRefused(t, a, remake("coded", disperse, "coded", "102345"), inOrder)
	requireRemakeRefused(t, a, remake("coded", disperse, "coded", "543210"), inOrder)
	requireRemakeRefused(t, a, remake("coded", disperse, "coded", "120453"), "not in the order")
	requireRemakeRefused(t, a, remake("coded", "--disperse 6 --redundancy 1", "coded", "012345"), "with redundancy 2")
	requireRemakeRefused(t, a, remake("coded", replica, "coded", "012"), "was a brick of a dispersed volume")
	requireRemakeRefused(t, a, remake("cut", arbiter, "cut", "201"), "as an arbiter has")

	requireRemade(t, p, a, remake("behind", replica, "behind", "102"), sums["behind"])
	require.Equal(t, sums["behind"], a.Run("sh", "-c", listSums, "sh", host.DiskDir+"/behind-2"))
	requireRemade(t, p, a, remake("recoded", disperse, "coded", "012345"), sums["coded"])
	requireRemade(t, p, a, remake("recut", arbiter, "cut", "012"), sums["cut"])
}

// Files that end with a stripe fit 4+2 in reverse too, so here the bricks' own notes decide.
func TestADeletedShardedAndDispersedVolumeIsMadeAgainOnlyInItsOrder(t *testing.T) {
	const shape = "--disperse 6 --redundancy 2"
	p := newPool(t, pool.Spec{Peers: 1})
	a := p.Peers[0]
	a.CLI(remake("data", shape, "data", "012345")...)
	setOptions(t, a, "data", map[string]string{"features.shard": "on", "features.shard-block-size": "4MB"})
	a.Start("data")
	m := a.Mount(a, "data")
	m.AwaitBricks(6)
	a.Run("dd", "if=/dev/urandom", "of="+m.Dir+"/image", "bs=1M", "count=9", "conv=fsync")
	sums := a.Run("sh", "-c", listSums, "sh", m.Dir)
	m.Unmount()
	a.Stop("data")
	a.Delete("data")
	awaitProblems(t, p, a)

	requireRemakeRefused(t, a, remake("data", shape, "data", "543210"), "list them as "+strings.Join(bricksOf("data", "012345"), " "))
	requireRemade(t, p, a, remake("data", shape, "data", "012345"), sums)
}
