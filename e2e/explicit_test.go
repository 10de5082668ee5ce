package e2e

import (
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// replicaOf asks for a replica in the same directory of each peer.
func replicaOf(name, dir string, peers []*pool.Peer, flags ...string) api.VolumeCreateRequest {
	subvol := api.SubvolRequest{Type: api.RequestSubvolReplicate, Replica: len(peers)}
	for _, peer := range peers {
		subvol.Bricks = append(subvol.Bricks, api.BrickRequest{PeerID: peer.ID.String(), Path: dir})
	}
	req := api.VolumeCreateRequest{Name: name, Subvols: []api.SubvolRequest{subvol}, Flags: map[string]bool{}}
	for _, flag := range flags {
		req.Flags[flag] = true
	}
	return req
}

func TestExplicitBricksAreCheckedOnTheirPeersAndNeverDeleted(t *testing.T) {
	const dir, more = host.DiskDir + "/own", host.DiskDir + "/more"
	p, a, b, c := threePeers(t)
	// A directory is refused until an earlier brick has released it, which an
	// undone request or a delete waits for only briefly.
	awaitReleases := func() { awaitProblems(t, p, a) }
	refused := func(req api.VolumeCreateRequest, words ...string) {
		t.Helper()
		_, err := b.API.CreateVolume(t.Context(), req)
		requireRefusal(t, err, words...)
		awaitReleases()
	}
	a.Run("mkdir", dir)
	b.Run("mkdir", dir)
	refused(replicaOf("data", dir, p.Peers), "on c", api.FlagCreateBrickDir)
	refused(replicaOf("data", "/root/brick", p.Peers, api.FlagCreateBrickDir), api.FlagAllowRootDir)
	refused(replicaOf("data", pool.DeviceDir+"/brick", p.Peers, api.FlagCreateBrickDir), "a device of the pool")
	refused(replicaOf("data", host.StateDir+"/brick", p.Peers, api.FlagCreateBrickDir), "a directory of the daemon")

	// The undone create has left no mark on a or b.
	c.Run("mkdir", dir)
	a.CLI("volume", "create", "data", "--replica", "3", "a:"+dir, "b:"+dir, "c:"+dir)
	a.Start("data")
	m := p.Client.Mount(a, "data")
	files := m.Write(1, 10)
	_, err := a.API.AddDevice(t.Context(), a.ID, api.DeviceAddRequest{Device: dir + "/seed-1", Provisioner: api.ProvisionerLoop, Size: deviceSize})
	requireRefusal(t, err, "a brick of volume data")
	result, _ := a.TryCLI(t.Context(), "-y", "peer", "remove", c.ID.String())
	require.Contains(t, result.Stderr, "holds 1 brick")
	for _, peer := range p.Peers {
		peer.Run("ln", "-s", host.DiskDir, "/root/alias")
	}
	alias := replicaOf("thief", "/root/alias/own", p.Peers)
	alias.Force = true
	refused(alias, "a brick of volume data")

	// A refused expansion is undone before any mount hears of it.
	writer := m.StartWriter(2)
	added := api.VolumeExpandRequest{Bricks: replicaOf("", more, p.Peers).Subvols[0].Bricks}
	a.Run("mkdir", more)
	b.Run("mkdir", more)
	_, err = a.API.ExpandVolume(t.Context(), "data", added)
	requireRefusal(t, err, "on c", api.FlagCreateBrickDir)
	awaitReleases()
	a.CLI("volume", "add-brick", "data", "a:"+more, "b:"+more, "c:"+more, "--create-brick-dir")
	m.AwaitBricks(6)
	awaitNoReason(t, a, "data", api.ReasonLayoutPending)
	files = files.With(writer.Stop())
	requireNewFilesIn(t, p, m, a.Volume("data").Subvols[1].Bricks[0], "new", "seed-1")
	m.Unmount()

	a.Stop("data")
	a.Delete("data")
	awaitReleases()
	again := replicaOf("again", dir, p.Peers)
	again.Subvols = append(again.Subvols, replicaOf("", more, p.Peers).Subvols...)
	refused(again, api.FlagReuseBricks)
	again.Flags[api.FlagReuseBricks] = true
	a.CreateStarted(again)
	m = p.Client.Mount(b, "again")
	requireByName(p.Client, m, files)
	m.RequireFiles(files)
}

func TestAnExplicitBrickIsCheckedOnItsPeersReturnAndNeverMadeAgain(t *testing.T) {
	const dir = host.DiskDir + "/own/brick"
	p, a, _, c := threePeers(t)
	c.Run("mkdir", "-p", dir)
	c.WriteFile(dir+"/precious", "kept")
	c.PowerOff()
	p.AwaitLiveness()
	req := replicaOf("data", dir, p.Peers)
	req.Force = true
	volume := a.CreateStarted(req)
	require.Equal(t, api.HealthDegraded, volume.Health.Status)
	files := p.Client.Mount(a, "data").Write(1, 10)

	c.PowerOn()
	c.AwaitBrick("data", "shows why it is refused", func(b api.BrickStatus) bool { return strings.Contains(b.Error, "holds files") })
	c.Run("mv", dir+"/precious", path.Dir(dir))
	p.AwaitHealth("data", api.HealthHealthy)
	requireOnEveryBrick(p, volume, files)

	a.Stop("data")
	c.Run("mv", dir, dir+".away")
	require.True(t, hasReason(a.Start("data"), api.ReasonStorageLost))
	require.Equal(t, "brick.away\nprecious", c.Run("ls", path.Dir(dir)))
	c.Run("mv", dir+".away", dir)
	p.AwaitHealth("data", api.HealthHealthy)
}
