package e2e

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func TestShardedVolumesThatWereFullBeforeAnUpgradeLetGoOfTheirFilesAndExt4Grows(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 1, DeviceSize: 512 * pool.MiB, Client: true, LastRelease: true, Debian: pool.Debian12})
	a, mounts := p.Peers[0], map[string]*pool.Mount{}
	for name, size := range map[string]uint64{"ext4": 100 * pool.MiB, "xfs": 300 * pool.MiB} {
		a.Create(api.VolumeCreateRequest{Name: name, Size: size})
		a.CLI("volume", "set", name, "group", "virt")
		a.Start(name)
		mounts[name] = p.Client.Mount(a, name)
		useUpBytes(t, p.Client, mounts[name].Dir+"/image")
		// GlusterFS's own check of its reserve may have come in time.
		_, _ = a.Try(t.Context(), "dd", "if=/dev/zero", "of="+a.BrickIn(a.Volume(name)).Path+"/../rest", "bs=4k")
		_, err := p.Client.Try(t.Context(), "rm", mounts[name].Dir+"/image")
		require.ErrorContains(t, err, "No space left on device")
	}

	a.Upgrade()
	for name, m := range mounts {
		requireRestricted(t, a, name)
		require.Equal(t, name, a.AwaitBrickOnline(name).FSType)
		awaitSuccess(t, p.Client, "rm", m.Dir+"/image")
		awaitSuccess(t, p.Client, "dd", "if=/dev/zero", "of="+m.Dir+"/next", "bs=1M", "count=66", "conv=fsync")

		// Now the room is kept.
		useUpBytes(t, p.Client, m.Dir+"/next")
		awaitSuccess(t, p.Client, "rm", m.Dir+"/next")
	}

	// Without the capability, ext4 grows only while its brick is stopped.
	if grown := expand(t, a, "ext4", api.VolumeExpandRequest{Size: 100 * pool.MiB}); hasReason(grown, api.ReasonGrowthPending) {
		require.Contains(t, a.AwaitBrickOnline("ext4").Error, "CAP_SYS_RESOURCE")
	}
	a.Stop("ext4")
	a.Start("ext4")
	a.AwaitBrick("ext4", "has grown", func(b api.BrickStatus) bool { return b.Size.Capacity > 150*pool.MiB })
	requireRestricted(t, a, "ext4")
}

func TestAnExt4ArbiterThatCannotHoldAnAttributeIsReplacedAndADeferredBrickIsXFS(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 3, DeviceSize: 1024 * pool.MiB, Client: true, LastRelease: true})
	a, c := p.Peers[0], p.Peers[2]
	old := pool.Bricks(a.CreateStarted(arbitrated("data", 300*pool.MiB)))[2]
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	inDir(p.Client, m.Dir, `touch file; setfattr -n user.large -v "$(head -c 8000 /dev/zero | tr '\0' x)" file`)
	p.AwaitHealth("data", api.HealthHealing)
	c.StopDaemon()
	p.AwaitLiveness()
	a.CreateStarted(pool.Replica3("deferred"))

	c.InstallCurrent()
	c.StartDaemon()
	require.Equal(t, "xfs", c.AwaitBrickOnline("deferred").FSType)
	_, err := c.API.CreateVolume(t.Context(), pool.Replica3("early"))
	requireRefusal(t, err, "300 MiB", "format 2")

	a.Upgrade()
	p.Peers[1].Upgrade()
	arbiter := pool.Bricks(p.AwaitHealth("data", api.HealthHealthy))[2]
	require.NotEqual(t, old.ID, arbiter.ID)
	require.Equal(t, "8000", inDir(ownerOf(p, arbiter).Node, arbiter.Path, "getfattr --only-values -n user.large file | wc -c"))
}

func TestAnArbiterGrowsBeforeItsDataBricksAreFull(t *testing.T) {
	p, a, _, _ := threePeers(t)
	before := pool.Bricks(a.CreateStarted(arbitrated("data", 200*pool.MiB)))[2]
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	// These attributes take 120 MB of each brick.
	inDir(p.Client, m.Dir, `value=$(head -c 60000 /dev/zero | tr '\0' x)
		for f in $(seq 200); do
			touch $f; { echo "# file: $f"; for i in $(seq 10); do echo "user.$i=\"$value\""; done; } | setfattr --restore=-
		done`)
	arbiter := pool.Bricks(p.AwaitHealth("data", api.HealthHealthy))[2]
	require.Equal(t, []any{before.ID, 2 * before.Claim}, []any{arbiter.ID, arbiter.Claim})
	require.Equal(t, "60000", inDir(ownerOf(p, arbiter).Node, arbiter.Path, "getfattr --only-values -n user.10 200 | wc -c"))
}

func TestNamedExt4BricksWithNoInodesLeftHealAndRemove(t *testing.T) {
	p, a, _, c := threePeers(t)
	const image, disk = host.DiskDir + "/small.img", "/mnt/small"
	for _, peer := range p.Peers {
		peer.Run("sh", "-ec", `truncate -s 32M "$1"; mkfs.ext4 -q -b 4096 -N 2000 "$1"; mkdir "$2"; mount -o loop "$1" "$2"; mkdir "$2"/brick`,
			"sh", image, disk)
	}
	volume := a.CreateStarted(replicaOf("data", disk+"/brick", p.Peers))
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	inDir(p.Client, m.Dir, "echo old >file; mkdir dir; touch dir/unwanted")
	useUpInodes(t, p.Client, m.Dir)

	c.StopDaemon()
	killGlusterFS(t, c)
	m.AwaitBricks(2)
	inDir(p.Client, m.Dir, "echo new | dd of=file conv=fsync")
	awaitSuccess(t, p.Client, "rm", m.Dir+"/dir/unwanted")
	c.StartDaemon()
	pool.Eventually(t, "the brick that was away is healed", func(context.Context) error {
		if found := inDir(c.Node, c.BrickIn(volume).Path, "cat file; ls dir"); found != "new" {
			return fmt.Errorf("it holds %q", found)
		}
		return nil
	})
	p.AwaitHealth("data", api.HealthHealthy)

	m.Unmount()
	a.Stop("data")
	a.Delete("data")
	for _, peer := range p.Peers {
		awaitSuccess(t, peer.Node, "test", "!", "-e", disk+"/brick/.glusterfs/bricklayer-ballast")
		awaitSuccess(t, peer.Node, "umount", disk)
		peer.Run("rm", image)
	}
}
