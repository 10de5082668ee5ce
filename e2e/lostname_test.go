package e2e

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// Two replicas are behind in a directory. The third takes a create with them, and
// a power cut takes the name from it before the client syncs the file.
func TestAReplicaThatLostANameDoesNotRemoveTheFileFromTheOthers(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(pool.Replica3("data"))
	m := mountWithEmptyFile(p, a)

	syncFileWithout(p, m, c)
	inBrick(c, volume, `rm $(find . -samefile dir/file)
		id=$(getfattr -e hex -n trusted.gfid dir | sed -En 's/.*=0x(.{8})(.{4})(.{4})(.{4})/\1-\2-\3-\4-/p')
		touch .glusterfs/indices/xattrop/$id
		for slot in "$@"; do setfattr -n trusted.afr.$slot -v 0x000000010000000000000001 dir; done`, slotOf(volume, a), slotOf(volume, b))
	c.PowerOff()
	c.PowerOn()
	c.AwaitBrickOnline("data")

	requireSyncedFileEverywhere(p, volume)
}

// A power cut takes a name from a replica that blames nobody. Before any heal, the
// others fall behind in that directory, which leaves it the only source.
func TestAReplicaThatLostANameDoesNotRemoveTheFileOnceTheOthersFallBehind(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(pool.Replica3("data"))
	m := mountWithEmptyFile(p, a)
	setOptions(t, a, "data", map[string]string{"cluster.self-heal-daemon": "off"})

	syncFileWithout(p, m, c)
	// The comparison that follows a boot waits while the brick has a backlog.
	inBrick(c, volume, `rm $(find . -samefile dir/file)
		touch .glusterfs/indices/xattrop/00000000-0000-0000-0000-000000000001
		setfattr -n trusted.afr.$1 -v 0x000000000000000100000000 .`, slotOf(volume, a))
	c.PowerOff()
	c.PowerOn()
	c.AwaitBrickOnline("data")

	inBrick(c, volume, `touch .glusterfs/indices/xattrop/$1; shift
		for slot in "$@"; do setfattr -n trusted.afr.$slot -v 0x000000010000000000000001 dir; done`,
		idOn(c, volume, "dir").String(), slotOf(volume, a), slotOf(volume, b))
	setOptions(t, a, "data", map[string]string{"cluster.self-heal-daemon": "on"})

	requireSyncedFileEverywhere(p, volume)
}

// mountWithEmptyFile makes dir/file on all three bricks.
func mountWithEmptyFile(p *pool.Pool, a *pool.Peer) *pool.Mount {
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	p.Client.Run("mkdir", m.Dir+"/dir")
	p.Client.WriteFile(m.Dir+"/dir/file", "")
	p.AwaitHealth("data", api.HealthHealthy)
	return m
}

// syncFileWithout writes dir/file once the daemon and brick of c are dead, and unmounts.
func syncFileWithout(p *pool.Pool, m *pool.Mount, c *pool.Peer) {
	stopBrick(c, m)
	p.Client.WriteFile(m.Dir+"/dir/file", "synced")
	m.Unmount()
}

func requireSyncedFileEverywhere(p *pool.Pool, volume api.Volume) {
	p.AwaitHealth("data", api.HealthHealthy)
	for _, peer := range p.Peers {
		peer.RequireFiles(peer.BrickIn(volume).Path, pool.Files{"dir/file": fmt.Sprintf("%x", sha256.Sum256([]byte("synced")))})
	}
}

// slotOf names a peer's slot in a volume of one subvolume, as it was created.
func slotOf(volume api.Volume, peer *pool.Peer) string {
	return fmt.Sprint(volume.Name, "-client-", slices.IndexFunc(volume.Subvols[0].Bricks, func(b api.Brick) bool { return b.PeerID == peer.ID }))
}
