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
	return treeIn(p, m)
}

func treeIn(p *pool.Pool, m *pool.Mount) string {
	return p.Client.Run("sh", "-ec", `cd "$0"; find . -type d -printf '%p %m %U:%G\n' | sort`, m.Dir)
}

// breakWalkers keeps every peer from mounting, and so from fixing layouts.
func breakWalkers(p *pool.Pool) (faults []*pool.Fault) {
	for _, peer := range p.Peers {
		faults = append(faults, peer.Break("glusterfs"))
	}
	return faults
}

// The directory's name hashes to the added subvolume. It cannot be read while its
// replicas differ in gfid.
func TestADirectoryThatCannotBeReadHoldsBackTheLayoutFixAndIsNeverHidden(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(placedOn(api.VolumeCreateRequest{Name: "data", Size: pool.VolumeSize, Replica: 2}, a, b))
	files := fill(p, a, "data", 9)
	tree := makeTree(p, a, "data")
	gfid := b.Run("sh", "-c", `cd "$0" && getfattr --only-values -n trusted.gfid seed-9 | base64`, b.BrickIn(volume).Path)
	inBrick(b, volume, `setfattr -n trusted.gfid -v 0x0123456789ab4def8123456789abcdef seed-9`)

	expand(t, a, "data", api.VolumeExpandRequest{Distribute: 2})
	awaitHeld(t, a, "data", api.ReasonLayoutPending, `"/seed-9"`)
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

func TestABrickThatAnotherVolumeUsedBringsNoLayoutIntoAnExpansion(t *testing.T) {
	const used = host.DiskDir + "/used"
	p, a, b, _ := threePeers(t)
	a.CreateStarted(replicaOf("former", used, []*pool.Peer{a, b}, api.FlagCreateBrickDir))
	a.CreateStarted(replicaOf("data", host.DiskDir+"/data", []*pool.Peer{a, b}, api.FlagCreateBrickDir))
	tree := makeTree(p, a, "data")
	a.Stop("former")
	require.NoError(t, a.API.DeleteVolume(t.Context(), "former"))
	pool.Eventually(t, "the directories are free to be added", func(ctx context.Context) error {
		_, err := a.API.ExpandVolume(ctx, "data", api.VolumeExpandRequest{Force: true, Bricks: []api.BrickRequest{
			{PeerID: a.ID.String(), Path: used}, {PeerID: b.ID.String(), Path: used},
		}})
		return err
	})
	awaitNoReason(t, a, "data", api.ReasonLayoutPending)
	require.Equal(t, tree, treeOf(p, a, "data"))
}

func TestNoLayoutChangesWhileAnAddedSubvolumeCannotTakeTheDirectories(t *testing.T) {
	p, a, _, _ := threePeers(t)
	a.CreateStarted(pool.Replica3("data"))
	tree := makeTree(p, a, "data")
	walkers := breakWalkers(p)
	added := expand(t, a, "data", api.VolumeExpandRequest{Distribute: 2}).Subvols[1].Bricks
	// This mount sets the new root up while that is possible.
	p.Client.Mount(a, "data").Unmount()
	for _, brick := range added {
		ownerOf(p, brick).Run("chattr", "+i", brick.Path)
	}
	for _, walker := range walkers {
		walker.Mend()
	}
	awaitHeld(t, a, "data", api.ReasonLayoutPending, `directory "/`)
	for _, brick := range added {
		ownerOf(p, brick).Run("chattr", "-i", brick.Path)
	}
	awaitNoReason(t, a, "data", api.ReasonLayoutPending)
	p.AwaitHealth("data", api.HealthHealthy)
	require.Equal(t, tree, treeOf(p, a, "data"))
}

func TestDirectoriesThatClientsUseBeforeTheLayoutFixKeepTheirOwnersAndModes(t *testing.T) {
	p, a, _, _ := threePeers(t)
	a.CreateStarted(pool.Replica3("data"))
	tree := makeTree(p, a, "data")
	setOptions(t, a, "data", map[string]string{"performance/md-cache": "off"})
	walkers := breakWalkers(p)
	added := expand(t, a, "data", api.VolumeExpandRequest{Distribute: 2}).Subvols[1].Bricks[0]
	m := p.Client.Mount(a, "data")
	// The kernel looks a name up again for each mkdir, whatever it has cached.
	p.Client.Run("sh", "-ec", `cd "$0"; for i in 1 2 3; do ! mkdir top-* deep/er/* 2>/dev/null; done; true`, m.Dir)
	require.Equal(t, tree, treeOf(p, a, "data"))

	for _, walker := range walkers {
		walker.Mend()
	}
	awaitNoReason(t, a, "data", api.ReasonLayoutPending)
	require.Equal(t, tree, treeOf(p, a, "data"))
	p.Client.Run("setfattr", "-n", "user.note", "-v", "kept", m.Dir+"/deep/er")
	require.Equal(t, "kept", ownerOf(p, added).Run("getfattr", "--absolute-names", "--only-values", "-n", "user.note", added.Path+"/deep/er"))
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

func TestEveryDirectoryIsListedBeforeAndDuringTheLayoutFixWithAPeerOff(t *testing.T) {
	p := sparePool(t, 4, "0")
	peers := byVote(p)
	a, b, off := peers[0], peers[1], peers[3]
	a.CreateStarted(placedOn(disperse3("data"), a, b, off))
	tree := makeTree(p, a, "data")
	// The fix falls to one of the two that stay.
	walkers := []*pool.Fault{a.Break("glusterfs"), b.Break("glusterfs")}
	off.PowerOff()
	p.AwaitLiveness()

	expand(t, a, "data", api.VolumeExpandRequest{Distribute: 2})
	awaitHeld(t, a, "data", api.ReasonLayoutPending, "mount volume data")
	m := p.Client.Mount(a, "data")
	require.Equal(t, tree, treeIn(p, m))

	for _, walker := range walkers {
		walker.Mend()
	}
	pool.Eventually(t, "the layout fix ends", func(ctx context.Context) error {
		v, err := a.API.Volume(ctx, "data")
		require.Equal(t, tree, treeIn(p, m))
		if err == nil && hasReason(v, api.ReasonLayoutPending) {
			return fmt.Errorf("its health is %+v", v.Health)
		}
		return err
	})
}

// A replica that kept the old layout would take creates that the others refuse.
func TestNoLayoutChangesWhileAReplicaWouldMissIt(t *testing.T) {
	p, a, _, _ := threePeers(t)
	volume := a.CreateStarted(pool.Replica3("data"))
	fixer, down := ownerOf(p, volume.Subvols[0].Bricks[0]), ownerOf(p, volume.Subvols[0].Bricks[2])
	tree := makeTree(p, a, "data")
	layoutOn := func(peer *pool.Peer) string {
		return peer.Run("sh", "-ec", `cd "$0"; getfattr -e hex -n trusted.glusterfs.dht . deep/er`, peer.BrickIn(volume).Path)
	}
	before := layoutOn(fixer)
	// The peer itself answers, so only the fix's own mount can tell.
	fault := down.Break("glusterfsd")
	down.Kill(down.AwaitBrickOnline("data").PID)

	added := expand(t, a, "data", api.VolumeExpandRequest{Distribute: 2}).Subvols[1].Bricks[0]
	awaitHeld(t, a, "data", api.ReasonLayoutPending, "it waits for the brick of data-replicate-0 on "+down.Name())
	require.Equal(t, before, layoutOn(fixer))
	require.Equal(t, tree, treeOf(p, a, "data"))

	fault.Mend()
	awaitNoReason(t, a, "data", api.ReasonLayoutPending)
	require.NotEqual(t, before, layoutOn(down))
	require.Equal(t, layoutOn(fixer), layoutOn(down))
	requireNewFilesIn(t, p, p.Client.Mount(a, "data"), added, "new", "", "deep/er")
}

func TestALayoutFixThatWaitsForADeadPeerEndsOnceItsBrickIsReplaced(t *testing.T) {
	p := sparePool(t, 4, "0")
	peers := byVote(p)
	a, b, off := peers[0], peers[1], peers[3]
	volume := a.CreateStarted(placedOn(pool.Replica3("data"), a, b, off))
	tree := makeTree(p, a, "data")
	off.PowerOff()
	p.AwaitLiveness()

	expand(t, a, "data", api.VolumeExpandRequest{Distribute: 2})
	awaitHeld(t, a, "data", api.ReasonLayoutPending, "it waits for the brick of data-replicate-0 on "+off.Name())
	replaceBrick(t, a, off.BrickIn(volume))
	awaitNoReason(t, a, "data", api.ReasonLayoutPending)
	p.AwaitHealth("data", api.HealthHealthy)
	require.Equal(t, tree, treeOf(p, a, "data"))
}
