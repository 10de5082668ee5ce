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

const (
	ext4Image = host.DiskDir + "/ext4-disk"
	ext4Dir   = "/mnt/ext4"
)

func TestAReturningExt4BrickIsNoSourceForFilesThatHadNoRoomToBlameIt(t *testing.T) {
	p, volume, m := namedExt4Volume(t)
	c := p.Peers[2]
	fillAttributes(p, m, volume)

	c.PowerOff()
	m.AwaitBricks(2)
	changeFullFiles(p, m)
	require.NoError(t, c.Host.PowerOn())
	mountExt4(c)
	c.StartDaemon()

	requireFullFilesChanged(p, volume)
	dropExt4Volume(p, m)
}

func TestAnExt4BrickThatWasCutOffIsNoSourceForFilesThatHadNoRoomToBlameIt(t *testing.T) {
	p, volume, m := namedExt4Volume(t)
	c := p.Peers[2]
	fillAttributes(p, m, volume)

	c.CutLink()
	m.AwaitBricks(2)
	changeFullFiles(p, m)
	c.RestoreLink()

	requireFullFilesChanged(p, volume)
	dropExt4Volume(p, m)
}

func namedExt4Volume(t *testing.T) (*pool.Pool, api.Volume, *pool.Mount) {
	p, a, _, _ := threePeers(t)
	for _, peer := range p.Peers {
		peer.Run("mkfs.ext4", "-q", "-b", "4096", ext4Image, "64M")
		mountExt4(peer)
	}
	volume := a.CreateStarted(replicaOf("data", ext4Dir+"/brick", p.Peers, api.FlagCreateBrickDir))
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	return p, volume, m
}

func mountExt4(peer *pool.Peer) {
	peer.Run("mount", "--mkdir", "-o", "loop,noinit_itable", ext4Image, ext4Dir)
}

func dropExt4Volume(p *pool.Pool, m *pool.Mount) {
	m.Unmount()
	p.Peers[0].Stop("data")
	p.Peers[0].Delete("data")
	for _, peer := range p.Peers {
		peer.Run("umount", "--lazy", ext4Dir)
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
