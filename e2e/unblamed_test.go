package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// ext4 keeps all of a file's attributes in one block. These scenarios fill it, so
// that GlusterFS has no room to note which brick missed a change.

// No daemon sees the blames fail: they are the last release's, and the new ones start with the brick.
func TestAnExt4BrickOfTheLastReleaseIsNoSourceForFilesThatHadNoRoomToBlameIt(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 3, DeviceSize: deviceSize, Client: true, LastRelease: true})
	a, b, c := p.Peers[0], p.Peers[1], p.Peers[2]
	volume := a.CreateStarted(api.VolumeCreateRequest{Name: "data", Size: 200 * pool.MiB, Replica: 3})
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	fillAttributes(p, m, volume)

	c.PowerOff()
	m.AwaitBricks(2)
	changeFullFiles(p, m)
	for _, peer := range p.Peers {
		peer.InstallCurrent()
	}
	a.StopDaemon()
	b.StopDaemon()
	require.NoError(t, c.Host.PowerOn())
	pool.StartDaemons(a, b, c)

	requireFullFilesChanged(p, volume)
}

func TestANamedExt4BrickThatWasCutOffIsNoSourceForFilesThatHadNoRoomToBlameIt(t *testing.T) {
	const image, dir = host.DiskDir + "/ext4-disk", "/mnt/ext4"
	p, a, _, c := threePeers(t)
	for _, peer := range p.Peers {
		peer.Run("mkfs.ext4", "-q", "-b", "4096", image, "64M")
		peer.Run("mount", "--mkdir", "-o", "loop,noinit_itable", image, dir)
	}
	volume := a.CreateStarted(replicaOf("data", dir+"/brick", p.Peers, api.FlagCreateBrickDir))
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	fillAttributes(p, m, volume)

	c.CutLink()
	m.AwaitBricks(2)
	changeFullFiles(p, m)
	c.RestoreLink()

	requireFullFilesChanged(p, volume)
	m.Unmount()
	a.Stop("data")
	a.Delete("data")
	for _, peer := range p.Peers {
		peer.Run("umount", "--lazy", dir)
	}
}

// fillAttributes makes a file that is full of links, one that is full of a user's
// attributes, and such a directory.
func fillAttributes(p *pool.Pool, m *pool.Mount, volume api.Volume) {
	p.Client.Run("sh", "-ec", `cd "$1"; mkdir links dir; touch dir/gone
		for file in linked labelled; do yes old | dd of=$file bs=4k count=1 iflag=fullblock conv=fsync status=none; done`, "sh", m.Dir)
	// A directory has this from the first change that a brick has missed.
	for _, peer := range p.Peers {
		inBrick(peer, volume, `setfattr -n trusted.afr.dirty -v 0x000000000000000000000000 dir`)
	}
	p.Client.Run("sh", "-ec", `cd "$1"
		for i in $(seq 90); do ln linked links/$i || break; done
		for file in linked labelled dir; do
			for i in $(seq 300); do setfattr -n user.$i -v x $file || break; done
		done`, "sh", m.Dir)
	p.AwaitHealth("data", api.HealthHealthy)
}

func changeFullFiles(p *pool.Pool, m *pool.Mount) {
	p.Client.WriteFile(m.Dir+"/linked", "new")
	p.Client.WriteFile(m.Dir+"/labelled", "new")
	p.Client.Run("rm", m.Dir+"/dir/gone")
}

func requireFullFilesChanged(p *pool.Pool, volume api.Volume) {
	p.AwaitHealth("data", api.HealthHealthy)
	for _, peer := range p.Peers {
		inBrick(peer, volume, `for file in linked labelled; do [ "$(cat $file)" = new ] || { echo $file has $(wc -c <$file) old bytes >&2; exit 1; }; done
			[ ! -e dir/gone ] || { echo the removed name is back >&2; exit 1; }
			[ "$(getfattr --only-values -n user.1 labelled)" = x ]`)
	}
}
