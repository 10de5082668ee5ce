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

func arbitrated(name string, size uint64) api.VolumeCreateRequest {
	return api.VolumeCreateRequest{Name: name, Size: size, Replica: 2, Arbiter: 1}
}

// inDir runs a shell script in a directory, and returns its output.
func inDir(n *pool.Node, dir, script string) string {
	return strings.TrimSpace(n.Run("sh", "-ec", `cd "$1"; `+script, "sh", dir))
}

func TestAFileWithManyLinksOrAttributesOnASmallVolumeKeepsItsRewrite(t *testing.T) {
	p, a, _, c := threePeers(t)
	volume := a.CreateStarted(api.VolumeCreateRequest{Name: "data", Size: 20 * pool.MiB, Replica: 3})
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	inDir(p.Client, m.Dir, `head -c 4096 /dev/zero | tee linked >tagged
		for i in $(seq 500); do ln linked link$i; done
		for i in $(seq 300); do setfattr -n user.tag$i -v value tagged; done; sync linked tagged`)

	c.PowerOff()
	inDir(p.Client, m.Dir, `for f in linked tagged; do echo new | dd of=$f conv=fsync; done`)
	c.PowerOn()
	p.AwaitHealth("data", api.HealthHealthy)
	for _, peer := range p.Peers {
		require.Equal(t, "new\nnew", inDir(peer.Node, peer.BrickIn(volume).Path, "cat link500 tagged"), peer.Name())
	}
}

func TestAnArbiterHoldsALargeAttributeAndNoBrickHonoursSetuidOrDevices(t *testing.T) {
	p, a, _, _ := threePeers(t)
	volume := a.CreateStarted(arbitrated("data", 300*pool.MiB))
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	inDir(p.Client, m.Dir, `touch file; setfattr -n user.large -v "$(head -c 8000 /dev/zero | tr '\0' x)" file
		touch program; chmod 4755 program; mknod -m 666 null c 1 3`)

	for _, peer := range p.Peers {
		root := peer.BrickIn(volume).Path
		require.Equal(t, "8000", inDir(peer.Node, root, "getfattr --only-values -n user.large file | wc -c"), peer.Name())
		requireRestricted(t, peer, "data")
		_, err := peer.Try(t.Context(), "cat", root+"/null")
		require.ErrorContains(t, err, "Permission denied")
	}
	p.AwaitHealth("data", api.HealthHealthy)
	require.Equal(t, "-rwsr-xr-x 0 0\ncrw-rw-rw- 1 3", inDir(p.Client, p.Client.Mount(a, "data").Dir, "stat -c '%A %t %T' program null"))
}

func requireRestricted(t *testing.T, peer *pool.Peer, volume string) {
	t.Helper()
	root := peer.BrickIn(peer.Volume(volume)).Path
	pool.Eventually(t, "the brick is mounted nosuid and nodev", func(ctx context.Context) error {
		found, err := peer.Try(ctx, "findmnt", "-n", "-o", "VFS-OPTIONS", "-T", root)
		if err == nil && !strings.Contains(found.Stdout, "nosuid,nodev") {
			return fmt.Errorf("its options are %s", found.Stdout)
		}
		return err
	})
}
