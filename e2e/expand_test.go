package e2e

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// xfsSize is the least size of a brick that gets XFS, which every kernel grows online.
const xfsSize = 300 * pool.MiB

func expand(t *testing.T, via *pool.Peer, volume string, req api.VolumeExpandRequest) api.Volume {
	t.Helper()
	v, err := via.API.ExpandVolume(t.Context(), volume, req)
	require.NoError(t, err, "expand %s through %s", volume, via.Name())
	return v
}

func hasReason(v api.Volume, code api.HealthCode) bool {
	return slices.ContainsFunc(v.Health.Reasons, func(r api.HealthReason) bool { return r.Code == code })
}

// awaitNoReason waits until a volume's health no longer gives a reason.
func awaitNoReason(t *testing.T, via *pool.Peer, volume string, code api.HealthCode) {
	t.Helper()
	pool.Eventually(t, fmt.Sprintf("volume %s is rid of %s", volume, code), func(ctx context.Context) error {
		v, err := via.API.Volume(ctx, volume)
		if err == nil && hasReason(v, code) {
			return fmt.Errorf("its health is %+v", v.Health)
		}
		return err
	})
}

// mountSize is the size of the file system, as df shows it.
func mountSize(t *testing.T, n *pool.Node, dir string) uint64 {
	t.Helper()
	var blocks, size uint64
	_, err := fmt.Sscan(n.Run("stat", "-f", "-c", "%b %S", dir), &blocks, &size)
	require.NoError(t, err)
	return blocks * size
}

// requireByName requires that a mount finds files whose directories it has not listed.
func requireByName(n *pool.Node, m *pool.Mount, files pool.Files) {
	args := []string{"stat"}
	for name := range maps.Keys(files) {
		args = append(args, path.Join(m.Dir, name))
	}
	n.Run(args...)
}

func TestEveryRedundantShapeLivesAndGrowsWithAPeerOff(t *testing.T) {
	const size = 32 * pool.MiB
	p := newPool(t, pool.Spec{Peers: 3, DeviceSize: pool.GiB, Client: true})
	a, b, c := p.Peers[0], p.Peers[1], p.Peers[2]
	c.PowerOff()
	p.AwaitLiveness()

	strict := pool.Replica3("strict")
	strict.AllowDegraded = new(false)
	_, err := a.API.CreateVolume(t.Context(), strict)
	requireRefusal(t, err, "c is offline", "allow-degraded")

	shapes := []struct {
		request api.VolumeCreateRequest
		// subvols is their number before and after the expansion.
		subvols [2]int
	}{
		{api.VolumeCreateRequest{Name: "replica", Size: size, Replica: 3}, [2]int{1, 1}},
		{api.VolumeCreateRequest{Name: "arbiter", Size: size, Replica: 2, Arbiter: 1}, [2]int{1, 1}},
		{api.VolumeCreateRequest{Name: "disperse", Size: 2 * size, Disperse: 3}, [2]int{1, 1}},
		{api.VolumeCreateRequest{Name: "pair", Size: size, Replica: 2}, [2]int{1, 2}},
		{api.VolumeCreateRequest{Name: "replicas", Size: 2 * size, Replica: 3, MaxBrickSize: size}, [2]int{2, 3}},
		{api.VolumeCreateRequest{Name: "arbiters", Size: 2 * size, Replica: 2, Arbiter: 1, Distribute: 2}, [2]int{2, 3}},
		{api.VolumeCreateRequest{Name: "disperses", Size: 4 * size, Disperse: 3, Distribute: 2}, [2]int{2, 3}},
	}
	files := map[string]pool.Files{}
	for _, shape := range shapes {
		name := shape.request.Name
		require.Len(t, a.CreateStarted(shape.request).Subvols, shape.subvols[0], name)
		m := p.Client.Mount(b, name)
		files[name] = m.Write(1, 8)
		before := mountSize(t, p.Client, m.Dir)
		setOptions(t, b, name, map[string]string{"performance.write-behind": "off"})

		increase := shape.request.Size / uint64(shape.subvols[0])
		grown := expand(t, b, name, api.VolumeExpandRequest{Size: increase, Distribute: shape.subvols[1]})
		require.Len(t, grown.Subvols, shape.subvols[1], name)
		require.Equal(t, shape.request.Size+increase, grown.Capacity, name)
		files[name] = files[name].With(m.Write(2, 8))
		m.Unmount()

		a.Stop(name)
		b.Start(name)
		awaitVolumeStatus(t, a, name, "has grown", func(s api.VolumeStatus) bool { return s.Size.Capacity > before*4/3 })
	}

	c.PowerOn()
	for name := range files {
		pool.Eventually(t, name+" has nothing left to do", volumeIs(a, name, func(api.Volume) bool { return true }))
		require.Empty(t, p.AwaitHealth(name, api.HealthHealthy).Health.Reasons, name)
	}
	p.Audit()

	// Replica 2 has no quorum without one of its peers, so it is read first.
	p.Client.Mount(c, "pair").RequireFiles(files["pair"])
	delete(files, "pair")
	a.PowerOff()
	p.AwaitLiveness()
	for name, want := range files {
		m := p.Client.Mount(c, name)
		requireByName(p.Client, m, want)
		m.RequireFiles(want)
		m.Unmount()
	}
}

func TestABrickGrowsUnderAMountAndAnAbsentOneOnItsPeersReturn(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(api.VolumeCreateRequest{Name: "data", Size: xfsSize, Replica: 3})
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	before, pid := mountSize(t, p.Client, m.Dir), a.AwaitBrickOnline("data").PID
	c.PowerOff()
	p.AwaitLiveness()
	writer := m.StartWriter(1)

	_, err := b.API.ExpandVolume(t.Context(), "data", api.VolumeExpandRequest{Size: xfsSize})
	requireRefusal(t, err, "not enough space", `"distribute": 2`)
	// The device is over half full, so only the increase can fit.
	const total = xfsSize + 200*pool.MiB
	for range 2 {
		require.Contains(t, b.CLI("volume", "expand", "data", "--capacity", fmt.Sprint(total)), "c is offline")
		for _, peer := range p.Peers {
			require.EqualValues(t, total, a.DeviceOf(peer).UsedSize, peer.Name())
		}
	}
	require.Greater(t, mountSize(t, p.Client, m.Dir), before+190*pool.MiB)
	require.Equal(t, pid, a.AwaitBrickOnline("data").PID)
	writer.AwaitProgress()
	files := writer.Stop()

	c.PowerOn()
	awaitNoReason(t, a, "data", api.ReasonGrowthPending)
	p.AwaitHealth("data", api.HealthHealthy)
	measured := func(brick api.BrickStatus) bool { return brick.Online && brick.Size.Capacity > 0 }
	require.Equal(t, a.AwaitBrick("data", "has a size", measured).Size.Capacity, c.AwaitBrick("data", "has a size", measured).Size.Capacity)
	requireOnEveryBrick(p, volume, files)
}

func ownerOf(p *pool.Pool, brick api.Brick) *pool.Peer {
	return p.Peers[slices.IndexFunc(p.Peers, func(peer *pool.Peer) bool { return peer.ID == brick.PeerID })]
}

// requireNewFilesIn makes files in directories that exist, and requires that
// some from each land on the brick. A mount caches a layout for a second.
func requireNewFilesIn(t *testing.T, p *pool.Pool, m *pool.Mount, brick api.Brick, stem string, dirs ...string) {
	t.Helper()
	owner := ownerOf(p, brick)
	for _, dir := range dirs {
		round := 0
		pool.Eventually(t, fmt.Sprintf("new files in %q reach the brick", dir), func(context.Context) error {
			round++
			p.Client.Run("sh", "-c", `for i in $(seq 8); do echo new >"$1-$i" || exit; done`, "sh", path.Join(m.Dir, dir, fmt.Sprint(stem, "-", round)))
			if owner.Run("find", path.Join(brick.Path, dir), "-maxdepth", "1", "-name", stem+"-*", "-size", "+0") == "" {
				return fmt.Errorf("none of %d has", 8*round)
			}
			return nil
		})
	}
}

func TestAddedSubvolumesTakeNewFilesInOldDirectoriesAndHideNoOldFile(t *testing.T) {
	p, a, b, _ := threePeers(t)
	a.CreateStarted(pool.Replica3("data"))
	setOptions(t, a, "data", map[string]string{"cluster.lookup-optimize": "on"})
	m := p.Client.Mount(b, "data")
	files := m.Write(1, 24)
	p.Client.Run("sh", "-c", `for i in $(seq 8); do mkdir -p "$1/top-$i" "$1/deep/er/still/$i" || exit; done`, "sh", m.Dir)
	directories := func(n *pool.Node, root string) string {
		return n.Run("sh", "-c", `cd "$1" && find . -name '.glusterfs*' -prune -o -type d -print | sort`, "sh", root)
	}
	writer := m.StartWriter(2)
	// This file stays open through the switch of graphs.
	held := p.Client.Background("sh", "-c", `exec 3>"$1"; echo before >&3; until [ -e /tmp/go ]; do sleep 0.1; done; echo after >&3`, "sh", m.Dir+"/held")
	awaitOutput(t, p.Client, "before", `cat "$1"`, m.Dir+"/held")

	require.Contains(t, b.CLI("volume", "expand", "data", "--distribute", "2"), "Old files do not move")
	m.AwaitBricks(6)
	awaitNoReason(t, a, "data", api.ReasonLayoutPending)
	writer.AwaitProgress()
	files = files.With(writer.Stop())
	p.Client.Run("touch", "/tmp/go")
	result, err := held.Wait(t.Context())
	require.NoError(t, err)
	require.Zero(t, result.ExitCode, result.Stderr)
	require.Equal(t, "before\nafter", p.Client.Run("cat", m.Dir+"/held"))
	requireNewFilesIn(t, p, m, a.Volume("data").Subvols[1].Bricks[0], "second", "", "seed-1", "deep/er/still")
	tree := directories(p.Client, m.Dir)
	require.Len(t, strings.Fields(tree), 22)
	m.Unmount()

	// The fix for a stopped volume waits for its start, and another peer takes it up.
	a.Stop("data")
	stopped := expand(t, a, "data", api.VolumeExpandRequest{Distribute: 3})
	require.True(t, hasReason(stopped, api.ReasonLayoutPending))
	fixer := ownerOf(p, stopped.Subvols[0].Bricks[0])
	fault := fixer.Break("glusterfs")
	a.Start("data")
	pool.Eventually(t, "the health says why the fix fails", func(ctx context.Context) error {
		v, err := a.API.Volume(ctx, "data")
		if err == nil && !strings.Contains(fmt.Sprint(v.Health.Reasons), "mount volume data") {
			return fmt.Errorf("it is %+v", v.Health)
		}
		return err
	})
	m = p.Client.Mount(b, "data")
	require.Subset(t, strings.Fields(p.Client.Run("ls", m.Dir)), strings.Fields("deep seed-1 seed-2 top-1 top-2 top-3 top-4 top-5 top-6 top-7 top-8"))
	m.Unmount()
	fixer.KillDaemon()
	fault.Mend()
	// Another peer does all but the last walk, which no replica may miss.
	awaitHeld(t, p.Live()[0], "data", api.ReasonLayoutPending, "it waits for the brick of data-replicate-0 on "+fixer.Name())
	fixer.StartDaemon()
	awaitNoReason(t, a, "data", api.ReasonLayoutPending)
	p.AwaitHealth("data", api.HealthHealthy)
	require.Equal(t, tree, directories(ownerOf(p, stopped.Subvols[2].Bricks[0]).Node, stopped.Subvols[2].Bricks[0].Path))

	m = p.Client.Mount(a, "data")
	requireByName(p.Client, m, files)
	m.RequireFiles(files)
	requireNewFilesIn(t, p, m, stopped.Subvols[2].Bricks[0], "third", "", "deep/er/still")
	p.AwaitHealth("data", api.HealthHealthy)
}
