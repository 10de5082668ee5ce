package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// everyShape asks for a volume of each shape on three peers. The last release
// gives the large bricks XFS, and the others ext4.
func everyShape(a, b, c *pool.Peer) []api.VolumeCreateRequest {
	requests := []api.VolumeCreateRequest{
		{Name: "plain", Size: pool.VolumeSize},
		{Name: "replica2", Size: pool.VolumeSize, Replica: 2},
		{Name: "replica3", Size: largeBrick, Replica: 3},
		{Name: "arbiter", Size: largeBrick, Replica: 2, Arbiter: 1},
		disperse3("disperse"),
		{Name: "distributed", Size: 2 * pool.VolumeSize, Distribute: 2, Replica: 3},
		pool.Replica3("rebuilt"),
	}
	for i := range requests {
		requests[i] = placedOn(requests[i], a, b, c)
	}
	named := replicaOf("named", host.DiskDir+"/named", []*pool.Peer{a, b, c}, api.FlagCreateBrickDir, api.FlagAllowRootDir)
	return append(requests, named)
}

// lasting is what an upgrade must leave as it is in a volume.
func lasting(v api.Volume) []any {
	kept := []any{v.ID, v.Type, v.State, v.Capacity, v.Options, v.Metadata}
	for _, brick := range pool.Bricks(v) {
		kept = append(kept, brick.ID, brick.PeerID, brick.Type, brick.Path, brick.Claim)
	}
	return kept
}

func fileSystemOf(peer *pool.Peer, volume api.Volume) string {
	return peer.Run("findmnt", "--noheadings", "--output", "FSTYPE", "--target", peer.BrickIn(volume).Path)
}

// awaitWrites waits until each writer has finished a write that began after the call.
func awaitWrites(t *testing.T, writers map[string]*pool.Writer) {
	t.Helper()
	before := map[string]pool.Files{}
	for name, writer := range writers {
		before[name], _ = writer.Results()
	}
	pool.Eventually(t, "every writer gets on", func(context.Context) error {
		for name, writer := range writers {
			acked, failed := writer.Results()
			require.Empty(t, failed, "writes to %s failed", name)
			if len(acked) < len(before[name])+2 {
				return fmt.Errorf("that of %s does not", name)
			}
		}
		return nil
	})
}

func TestARolloutUpgradesTheLastReleasesPoolUnderIOAndItsBackupRestores(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 4, DeviceSize: 2 * pool.GiB, Client: true, LastRelease: true, Debian: pool.Debian12})
	peers := byVote(p)
	a, b, c, away := peers[0], peers[1], peers[2], peers[3]

	files := map[string]pool.Files{}
	create := func(request api.VolumeCreateRequest) {
		request.Metadata = map[string]string{"made-by": "the last release"}
		a.CreateStarted(request)
		files[request.Name] = fill(p, a, request.Name, 1)
	}
	for _, request := range append(everyShape(a, b, c), placedOn(pool.Replica3("small"), a, b, away)) {
		create(request)
	}
	require.Equal(t, "ext4", fileSystemOf(away, a.Volume("small")))
	require.Equal(t, "xfs", fileSystemOf(a, a.Volume("replica3")))
	setOptions(t, a, "replica3", map[string]string{
		"auth.allow":               "192.0.2.128/25," + p.Client.Host.Address().String() + "/32",
		"performance.write-behind": "off",
	})
	a.CLI("volume", "set", "all", api.ClusterMaxBricksPerProcess, "20")

	away.InstallCurrent()
	away.Run("sync", "--file-system", away.BrickIn(a.Volume("small")).Path)
	away.PowerOff()
	p.AwaitLiveness()
	create(placedOn(pool.Replica3("deferred"), a, b, away))
	require.False(t, away.BrickIn(a.Volume("deferred")).Provisioned)

	// With no self-heal daemon, the rebuild is still under way when the daemons change.
	setOptions(t, a, "rebuilt", map[string]string{"cluster.self-heal-daemon": "off"})
	replaceBrick(t, a, c.BrickIn(a.Volume("rebuilt")))
	c.AwaitBrickOnline("rebuilt")
	followPlaybook(t, a, "Backups")

	made, writers, mounts := map[string][]any{}, map[string]*pool.Writer{}, []*pool.Mount{}
	for name := range files {
		m := p.Client.Mount(peers[len(mounts)%3], name)
		made[name], writers[name], mounts = lasting(a.Volume(name)), m.StartSlowWriter(2), append(mounts, m)
	}
	awaitWrites(t, writers)
	settings, err := a.API.ClusterOptions(t.Context())
	require.NoError(t, err)
	rollOut := func(upgraded ...*pool.Peer) {
		for _, peer := range upgraded {
			peer.InstallCurrent()
		}
		beginRollout(t, a)
		a.AwaitRollout(api.RolloutDone, "3 restarted", "skipped, being offline: "+away.Name())
		awaitWrites(t, writers)
	}
	requireAsMade := func() {
		for name := range files {
			require.Equal(t, made[name], lasting(b.Volume(name)), name)
		}
		now, err := b.API.ClusterOptions(t.Context())
		require.NoError(t, err)
		require.Equal(t, settings, now)
	}
	requireWhole := func() {
		for name := range files {
			require.Empty(t, pool.ReplacedBricks(p.AwaitHealth(name, api.HealthHealthy)), name)
			readBack(p, away, name, files[name])
		}
		for name, holder := range map[string]*pool.Peer{"small": away, "deferred": away, "rebuilt": c} {
			holder.RequireFiles(holder.BrickIn(a.Volume(name)).Path, files[name])
		}
	}

	// The first rollout leaves one old daemon, and the second none but the offline peer's.
	startAway := "start an upgraded glusterd2 on each offline peer, or remove it: " + away.Name()
	rollOut(a, b)
	requireGated(t, a, "upgrade glusterd2 on "+c.Name()+"; "+startAway)
	rollOut(c)
	requireGated(t, a, startAway)
	for _, args := range [][]string{
		{"volume", "replace-brick", "named", c.Name(), c.Name() + ":" + host.DiskDir + "/other", "--create-brick-dir", "--allow-root-dir"},
		{"device", "resize", c.Name(), pool.DeviceDir, "max"},
	} {
		result, _ := a.TryCLI(t.Context(), args...)
		require.Regexp(t, "needs format 2.*"+startAway, result.Stderr, args)
	}
	requireAsMade()
	require.Len(t, pool.ReplacedBricks(a.Volume("rebuilt")), 1)
	setOptions(t, a, "rebuilt", map[string]string{"cluster.self-heal-daemon": "on"})
	away.PowerOn()
	awaitFormat(a, 2, "")
	gated := a.CreateStarted(placedOn(pool.Replica3("gated"), a, b, c))
	require.Equal(t, "xfs", fileSystemOf(a, gated))
	gatedFiles := writeThrough(p, a, "gated", 3)
	awaitWrites(t, writers)
	for name, writer := range writers {
		files[name] = files[name].With(writer.Stop())
	}
	for _, m := range mounts {
		m.Unmount()
	}
	requireWhole()
	awaitProblems(t, p, a)

	// The backup brings back the first format, the deferred brick and the rebuild.
	a.Stop("gated")
	for _, peer := range peers {
		peer.StopDaemon()
	}
	followPlaybook(t, a, "Recover from a backup")
	pool.StartDaemons(b, c)
	p.AwaitVoters(3)
	awaitFormat(a, 1, startAway)
	requireAsMade()
	pool.Eventually(t, "the bricks of the later format cannot be adopted yet", func(ctx context.Context) error {
		found, err := a.API.Unexplained(ctx)
		if shown := fmt.Sprintf("%+v", found); err == nil && strings.Count(shown, "adopting this brick needs format 2") != 3 {
			return fmt.Errorf("the list is %s", shown)
		}
		return err
	})
	away.StartDaemon()
	awaitFormat(a, 2, "")
	a.CLI("cluster", "unexplained", "adopt", "gated")
	a.Start("gated")

	// Until now, most bricks have run in the processes of the last release.
	for name := range files {
		a.Stop(name)
		a.Start(name)
	}
	setOptions(t, a, "rebuilt", map[string]string{"cluster.self-heal-daemon": "on"})
	files["gated"] = gatedFiles
	requireWhole()
	awaitProblems(t, p, a)
}
