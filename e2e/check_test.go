package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// awaitProblems waits until the check finds exactly these, each as "PEER CODE".
func awaitProblems(t *testing.T, p *pool.Pool, via *pool.Peer, want ...string) {
	t.Helper()
	slices.Sort(want)
	pool.Eventually(t, fmt.Sprintf("the check finds %q", want), func(ctx context.Context) error {
		check, err := via.API.Check(ctx)
		var got []string
		for _, problem := range check.Problems {
			name := "pool"
			if i := slices.IndexFunc(p.Peers, func(peer *pool.Peer) bool { return peer.ID == problem.PeerID }); i >= 0 {
				name = p.Peers[i].Name()
			}
			got = append(got, name+" "+string(problem.Code))
		}
		if slices.Sort(got); err == nil && (!slices.Equal(got, want) || check.OK != (len(want) == 0) || len(check.InProgress) > 0) {
			return fmt.Errorf("it finds %+v", check)
		}
		return err
	})
}

func TestTheCheckFindsPlantedFaultsChangesNothingAndIgnoresWorkInFlight(t *testing.T) {
	p, a, b, c := threePeers(t)
	volume := a.CreateStarted(pool.Replica3("data"))
	idle := a.Create(pool.Replica3("idle"))

	churned := make(chan struct{})
	var checks errgroup.Group
	checks.Go(func() error {
		for {
			check, err := b.API.Check(t.Context())
			if err != nil || !check.OK {
				return fmt.Errorf("a check during work found %+v: %w", check, err)
			}
			select {
			case <-churned:
				return nil
			default:
			}
		}
	})
	for range 5 {
		a.CreateStarted(pool.Replica3("passing"))
		a.Stop("passing")
		a.Delete("passing")
	}
	close(churned)
	require.NoError(t, checks.Wait())
	require.Contains(t, a.CLI("cluster", "check"), "agree")
	// A delete may answer before its removals have ended.
	awaitProblems(t, p, a)

	// A peer mends some of these at its next sweep, two minutes from its start.
	stray := uuid.New()
	strayImage, strayMount := fmt.Sprintf("%s/%s.img", pool.DeviceDir, stray), pool.RunDir+"/bricks/other"
	a.Run("truncate", "--size", "20M", strayImage)
	a.Run("mount", "--mkdir", "-t", "tmpfs", "other", strayMount)
	a.Run("umount", path.Dir(a.BrickIn(idle).Path))
	b.Run("truncate", "--size", "+1M", pool.Image(b.BrickIn(volume)))
	b.Run("mv", pool.Image(b.BrickIn(idle)), host.DiskDir+"/aside")
	c.Run("truncate", "--size", "0", path.Dir(c.BrickIn(volume).Path)+"/bricklayer-brick.json")
	c.Run("mount", "--mkdir", "--move", path.Dir(c.BrickIn(idle).Path), "/mnt/elsewhere")
	state := func() (all []any) {
		for _, peer := range p.Peers {
			all = append(all, peer.Run("cat", "/proc/self/mounts"), peer.Processes("glusterfsd")[0].PID,
				peer.Run("find", pool.DeviceDir, pool.RunDir+"/bricks", "-maxdepth", "2", "-printf", `%p %s\n`))
		}
		return append(all, devices(t, a))
	}
	before := state()
	awaitProblems(t, p, c, "a UnexplainedStorage", "a StrayMount", "a NotMounted", "b ClaimsDisagree", "b StorageMissing",
		"c DescriptionStale", "c NotMounted", "c StrayLoopDevice")
	result, err := a.TryCLI(t.Context(), "cluster", "check")
	require.Equal(t, 1, result.ExitCode, err)
	require.Contains(t, result.Stdout, strayMount)
	require.Equal(t, before, state())

	requireRefusal(t, b.API.Discard(t.Context(), a.ID, a.BrickIn(idle).ID), "recorded as part of volume idle")
	require.Equal(t, http.StatusNotFound, client.StatusOf(b.API.Discard(t.Context(), b.ID, stray)))
	result, err = b.TryCLI(t.Context(), "cluster", "unexplained", "discard", "a", stray.String())
	require.ErrorContains(t, err, "nothing was changed", result.Stdout)
	require.Contains(t, a.Images(), strayImage)
	b.CLI("cluster", "unexplained", "discard", "a", stray.String(), "-y")

	a.Run("umount", strayMount)
	b.Run("truncate", "--size", "-1M", pool.Image(b.BrickIn(volume)))
	b.Run("mv", host.DiskDir+"/aside", pool.Image(b.BrickIn(idle)))
	c.Run("umount", "/mnt/elsewhere")
	a.Start("idle")
	c.StopDaemon()
	awaitProblems(t, p, a, "c PeerUnchecked")
	c.StartDaemon()
	awaitProblems(t, p, a)
	require.NotContains(t, a.Images(), strayImage)
}

func TestAVolumeMadeAfterARestoredBackupIsAdoptedFromItsBricks(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 3, Client: true})
	a, b, c, ctx := p.Peers[0], p.Peers[1], p.Peers[2], t.Context()
	a.AddDevice(pool.DeviceDir, deviceSize)
	b.AddDevice(pool.DeviceDir, deviceSize)
	followPlaybook(t, a, "Backups")

	c.AddDevice(pool.DeviceDir, deviceSize)
	made := a.CreateStarted(pool.Replica3("newer"))
	unwanted := a.Create(api.VolumeCreateRequest{Name: "unwanted", Size: pool.VolumeSize})
	files := writeThrough(p, a, "newer", 1)
	// c misses some writes, and a change of the record.
	c.StopDaemon()
	c.Kill(c.Processes("glusterfsd")[0].PID)
	mount := p.Client.Mount(a, "newer")
	files = files.With(mount.Write(2, 5))
	mount.Unmount()
	a.CLI("volume", "set", "newer", "performance.write-behind", "off", "--advanced")
	options := a.Volume("newer").Options
	description := a.Run("cat", path.Dir(a.BrickIn(made).Path)+"/bricklayer-brick.json")
	require.Contains(t, description, "write-behind")
	require.Contains(t, description, `"password":""`)

	a.StopDaemon()
	b.PowerOff()
	c.PowerOff()
	a.Run("glusterd2", "recover", "--from-backup", backupFile, "--yes")
	a.StartDaemon()
	adopt := func(force bool) error {
		_, err := a.API.Adopt(ctx, api.AdoptRequest{Volume: "newer", Force: force})
		return err
	}
	pool.Eventually(t, "a has quorum", func(ctx context.Context) error {
		_, err := a.API.Unexplained(ctx)
		return err
	})
	requireRefusal(t, adopt(true), "1 of the 3 bricks", "b is offline")
	pool.PowerOn(b, c)
	p.AwaitVoters(3)
	p.AwaitLiveness()
	requireRefusal(t, adopt(false), "only 2 of the 3 bricks")

	device := api.DeviceAddRequest{Device: pool.DeviceDir, Provisioner: api.ProvisionerLoop, Size: deviceSize}
	_, err := a.API.AddDevice(ctx, c.ID, device)
	requireRefusal(t, err, "--reuse")
	a.CLI("device", "add", "c", pool.DeviceDir, "--provisioner", "loop", "--size", "512M", "--reuse")
	spare := pool.Bricks(unwanted)[0]
	for _, peer := range p.Peers {
		want := peer.BrickIn(made).Claim
		if peer.ID == spare.PeerID {
			want += spare.Claim
		}
		pool.Eventually(t, "the newer bricks are counted on "+peer.Name(), func(context.Context) error {
			if device := a.DeviceOf(peer); device.UnexplainedSize != want || device.FreeSize != device.TotalSize-want {
				return fmt.Errorf("its device is %+v", device)
			}
			return nil
		})
	}
	require.Contains(t, c.CLI("cluster", "unexplained", "list"), "glustercli cluster unexplained adopt newer")
	require.NotContains(t, b.Run("cat", "/proc/self/mounts"), pool.RunDir+"/bricks/", "the listing left a brick mounted")

	b.CLI("cluster", "unexplained", "adopt", "newer")
	requireRefusal(t, adopt(false), "already in the pool")
	require.NoError(t, c.API.Discard(ctx, spare.PeerID, spare.ID))
	adopted := c.Start("newer")
	require.Equal(t, made.ID, adopted.ID)
	require.Equal(t, made.Subvols, adopted.Subvols)
	require.Equal(t, options, adopted.Options)
	requireThrough(p, c, "newer", files)
	p.AwaitHealth("newer", api.HealthHealthy)
	requireOnEveryBrick(p, adopted, files)
	awaitProblems(t, p, a)
}

func TestDevicesWhosePathsWereSwappedAreKnownByTheirLabels(t *testing.T) {
	p, a, _, c := threePeers(t)
	const other = host.DiskDir + "/disk2"
	old := a.CreateStarted(pool.Replica3("old"))
	files := writeThrough(p, a, "old", 1)
	c.AddDevice(other, deviceSize)

	c.PowerOff()
	p.AwaitLiveness()
	pending := c.BrickIn(a.CreateStarted(pool.Replica3("pending")))
	require.Equal(t, other, pending.RootDevice, "the emptier device")
	swap := func() {
		one, two := c.Outside(pool.DeviceDir), c.Outside(other)
		for _, move := range [][2]string{{one, one + "~"}, {two, one}, {one + "~", two}} {
			require.NoError(t, os.Rename(move[0], move[1]))
		}
	}
	swap()
	c.PowerOn()
	p.AwaitHealth("pending", api.HealthHealthy)
	p.AwaitHealth("old", api.HealthHealthy)
	require.ElementsMatch(t, []string{
		fmt.Sprintf("%s/%s.img", other, c.BrickIn(old).ID), fmt.Sprintf("%s/%s.img", pool.DeviceDir, pending.ID),
	}, c.Images(), "each image is on its own device, wherever that is")
	c.RequireFiles(c.BrickIn(old).Path, files)
	awaitProblems(t, p, a)
	swap() // The audit goes by paths.
}

func TestRoutesOfGlusterD2ThatAreNotServedAnswer501InTheErrorShape(t *testing.T) {
	a := newPool(t, pool.Spec{Peers: 1}).Peers[0]
	for _, route := range []string{
		"GET /v1/snapshots", "POST /v1/snapshots/s/restore", "POST /v1/volumes/v/rebalance/start", "GET /v1/volumes/v/rebalance",
		"POST /v1/geo-replication/m/r", "GET /v1/geo-replication", "POST /v1/quota/v/limit", "POST /v1/volumes/v/bitrot/enable",
		"GET /v1/blockvolumes/provider",
	} {
		method, target, _ := strings.Cut(route, " ")
		status, body, err := a.Do(t.Context(), method, target, "")
		require.NoError(t, err)
		assert.Equal(t, http.StatusNotImplemented, status, route)
		assert.Regexp(t, `^\{"errors":\[\{"code":1,"message":"Bricklayer does not serve .+"\}\]\}\n$`, string(body), route)
	}
	status, _, err := a.Do(t.Context(), http.MethodGet, "/v1/snapshotsandmore", "")
	require.NoError(t, err)
	require.Equal(t, http.StatusNotFound, status)
}
