package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// makeTree makes directories of which about half hash to an added subvolume, and
// gives the root an owner and a mode. It returns what treeOf must say from then on.
func makeTree(p *pool.Pool, via *pool.Peer, volume string) string {
	m := p.Client.Mount(via, volume)
	p.Client.Run("sh", "-ec", `cd "$0"; for i in $(seq 8); do mkdir -p "top-$i" "deep/er/$i"; done; chown 12:34 .; chmod 2770 .`, m.Dir)
	m.Unmount()
	return treeOf(p, via, volume)
}

// treeOf lists the directories through a new mount, without using their names first.
func treeOf(p *pool.Pool, via *pool.Peer, volume string) string {
	m := p.Client.Mount(via, volume)
	defer m.Unmount()
	return p.Client.Run("sh", "-ec", `cd "$0"; find . -type d -printf '%p %m %U:%G\n' | sort`, m.Dir)
}

// The directory's name hashes to the added subvolume. While its replicas differ
// in gfid, it cannot be made there.
func TestADirectoryThatCannotBeReadHoldsBackTheLayoutFixAndIsNeverHidden(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(placedOn(api.VolumeCreateRequest{Name: "data", Size: pool.VolumeSize, Replica: 2}, a, b))
	files := fill(p, a, "data", 9)
	tree := makeTree(p, a, "data")
	gfid := b.Run("sh", "-c", `cd "$0" && getfattr --only-values -n trusted.gfid seed-9 | base64`, b.BrickIn(volume).Path)
	inBrick(b, volume, `setfattr -n trusted.gfid -v 0x0123456789ab4def8123456789abcdef seed-9`)

	added := expand(t, a, "data", api.VolumeExpandRequest{Distribute: 2}).Subvols[1].Bricks[0]
	awaitHeld(t, a, "data", api.ReasonLayoutPending, `"/seed-9"`)
	require.Len(t, strings.Fields(ownerOf(p, added).Run("sh", "-c", `ls -d "$0"/top-* "$0"/deep/er/*`, added.Path)), 16)
	inBrick(b, volume, `setfattr -n trusted.gfid -v "0s$1" seed-9`, gfid)
	awaitNoReason(t, a, "data", api.ReasonLayoutPending)
	require.Equal(t, tree, treeOf(p, a, "data"))

	expand(t, a, "data", api.VolumeExpandRequest{Distribute: 3})
	awaitNoReason(t, a, "data", api.ReasonLayoutPending)
	for _, peer := range p.Peers {
		peer.PowerOff()
	}
	pool.PowerOn(a, b, c)
	p.AwaitHealth("data", api.HealthHealthy)
	require.Equal(t, tree, treeOf(p, a, "data"))
	readBack(p, a, "data", files)
}

// A mount waits for the dead brick, so the added subvolume is the first to come up.
func TestAnExpansionHidesNoDirectoryWhileAnOldSubvolumeHasAPeerOff(t *testing.T) {
	p := sparePool(t, 4, "0")
	peers := byVote(p)
	a, b, off := peers[0], peers[1], peers[3]
	a.CreateStarted(placedOn(disperse3("data"), a, b, off))
	tree := makeTree(p, a, "data")
	off.PowerOff()
	p.AwaitLiveness()

	added := expand(t, a, "data", api.VolumeExpandRequest{Distribute: 2}).Subvols[1].Bricks[0]
	require.Equal(t, tree, treeOf(p, a, "data"))
	awaitNoReason(t, a, "data", api.ReasonLayoutPending)
	require.Equal(t, tree, treeOf(p, a, "data"))
	m := p.Client.Mount(a, "data")
	requireNewFilesIn(t, p, m, added, "new", "", "deep/er")
	m.Unmount()
	off.PowerOn()
	p.AwaitHealth("data", api.HealthHealthy)
	require.Equal(t, tree, treeOf(p, off, "data"))
}
