package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// sparePool makes a pool with a client, in which repair waits for grace.
func sparePool(t *testing.T, peers int, grace string) *pool.Pool {
	return newPool(t, pool.Spec{Peers: peers, DeviceSize: deviceSize, Client: true, Flags: []string{"--repair-grace", grace, "--lost-brick-grace", grace}})
}

// placedOn keeps a volume to some peers.
func placedOn(request api.VolumeCreateRequest, peers ...*pool.Peer) api.VolumeCreateRequest {
	for _, peer := range peers {
		request.LimitPeers = append(request.LimitPeers, peer.ID.String())
	}
	return request
}

func disperse3(name string) api.VolumeCreateRequest {
	return api.VolumeCreateRequest{Name: name, Size: pool.VolumeSize, Disperse: 3}
}

func replacementOf(brick api.Brick) api.ReplaceBrickRequest {
	return api.ReplaceBrickRequest{SrcPeerID: brick.PeerID.String(), SrcBrickPath: brick.Path}
}

func replaceBrick(t *testing.T, via *pool.Peer, brick api.Brick) api.Volume {
	t.Helper()
	volume, err := via.API.ReplaceBrick(t.Context(), brick.VolumeName, replacementOf(brick))
	require.NoError(t, err)
	return volume
}

// refusedReplacement requires a conflict, and returns its text.
func refusedReplacement(t *testing.T, via *pool.Peer, brick api.Brick, force bool) string {
	t.Helper()
	status, answer, err := via.Do(t.Context(), http.MethodPost, "/v1/volumes/"+brick.VolumeName+"/replacebrick",
		fmt.Sprintf(`{"src-peerid": %q, "src-brickpath": %q, "force": %t}`, brick.PeerID, brick.Path, force))
	require.NoError(t, err)
	require.Equal(t, http.StatusConflict, status, "%s", answer)
	return string(answer)
}

// awaitHeld waits until a volume's health has a reason with the code and the text.
func awaitHeld(t *testing.T, via *pool.Peer, name string, code api.HealthCode, text string) (volume api.Volume) {
	t.Helper()
	pool.Eventually(t, fmt.Sprintf("volume %s reports %s with %q", name, code, text), func(ctx context.Context) (err error) {
		volume, err = via.API.Volume(ctx, name)
		if err == nil && !slices.ContainsFunc(volume.Health.Reasons, func(r api.HealthReason) bool { return r.Code == code && strings.Contains(r.Message, text) }) {
			return fmt.Errorf("its health is %+v", volume.Health)
		}
		return err
	})
	return volume
}

// fill writes files through a mount of its own.
func fill(p *pool.Pool, via *pool.Peer, volume string, seed uint64) pool.Files {
	m := p.Client.Mount(via, volume)
	defer m.Unmount()
	return m.Write(seed, 8)
}

// readBack reads files through a mount of its own.
func readBack(p *pool.Pool, via *pool.Peer, volume string, files pool.Files) {
	m := p.Client.Mount(via, volume)
	defer m.Unmount()
	m.RequireFiles(files)
}

// loseAndReadBack cuts a peer's power once the store can spare it, and reads
// files without it. A voter's daemon serves before its member has caught up.
func loseAndReadBack(p *pool.Pool, lost, via *pool.Peer, volume string, files pool.Files) {
	p.AwaitVoters(3)
	lost.PowerOff()
	p.AwaitLiveness()
	readBack(p, via, volume, files)
}

func TestBricksOfADeadPeerAreReplacedUnderIOAndItFreesTheirStorage(t *testing.T) {
	p := sparePool(t, 4, "0")
	a, b, c, d := p.Peers[0], p.Peers[1], p.Peers[2], p.Peers[3]
	data := a.CreateStarted(placedOn(pool.Replica3("data"), a, b, c))
	spread := a.CreateStarted(placedOn(disperse3("spread"), a, b, c))
	throughDead := p.Client.Mount(c, "data")
	files, fragments := throughDead.Write(1, 10), fill(p, a, "spread", 1)
	c.PowerOff()
	p.AwaitLiveness()
	pending := a.CreateStarted(placedOn(pool.Replica3("pending"), a, b, c))
	writers := []*pool.Writer{throughDead.StartWriter(2), p.Client.Mount(a, "pending").StartWriter(2), p.Client.Mount(b, "spread").StartRovingWriter(2)}

	require.Empty(t, pool.ReplacedBricks(replaceBrick(t, a, c.BrickIn(pending))), "a brick that was never made only gives up its claim")
	replaced := replaceBrick(t, b, c.BrickIn(data))
	require.NotEqual(t, api.HealthHealthy, replaced.Health.Status)
	require.Equal(t, []api.Brick{c.BrickIn(data)}, pool.ReplacedBricks(replaced))
	require.Equal(t, d.BrickIn(replaced).ID, d.BrickIn(replaceBrick(t, a, c.BrickIn(data))).ID, "a repeat changes nothing")
	bothClaims := c.BrickIn(data).Claim + c.BrickIn(spread).Claim
	require.Equal(t, bothClaims, a.DeviceOf(c).UsedSize)
	a.CLI("volume", "replace-brick", "spread", "c")
	// That can take as long as the heal of the first, which returns its claim.
	used := a.DeviceOf(c).UsedSize
	if len(pool.ReplacedBricks(a.Volume("data"))) > 0 {
		require.Equal(t, bothClaims, used)
	} else {
		require.Contains(t, []uint64{bothClaims, c.BrickIn(spread).Claim}, used)
	}
	verdict, err := a.API.OKToStop(t.Context(), a.ID)
	require.NoError(t, err)
	require.Contains(t, strings.Join(verdict.Reasons, "\n"), "volume spread")

	for _, name := range []string{"pending", "spread", "data"} {
		p.AwaitHealth(name, api.HealthHealthy)
	}
	writers[0].AwaitProgress()
	d.RequireFiles(d.BrickIn(a.Volume("data")).Path, files.With(writers[0].Stop()))
	d.RequireFiles(d.BrickIn(a.Volume("pending")).Path, writers[1].Stop())
	fragments = fragments.With(writers[2].Stop())
	require.Zero(t, a.DeviceOf(c).UsedSize)

	c.PowerOn()
	p.Audit()
	require.Empty(t, c.Images())
	p.AwaitHealth("spread", api.HealthHealthy)
	loseAndReadBack(p, a, d, "spread", fragments)
}

func TestHealedFragmentsThatAReplacementReliesOnOutlastAPowerCut(t *testing.T) {
	p := sparePool(t, 4, "0")
	a, b, c, d := p.Peers[0], p.Peers[1], p.Peers[2], p.Peers[3]
	c.PowerOff()
	p.AwaitLiveness()
	spread := a.CreateStarted(placedOn(disperse3("spread"), a, b, c))
	files := fill(p, a, "spread", 1)
	c.PowerOn()
	p.AwaitLiveness()
	p.AwaitHealth("spread", api.HealthHealthy)
	d.BrickIn(replaceBrick(t, a, b.BrickIn(spread)))
	p.AwaitHealth("spread", api.HealthHealthy)

	// Only heals have written the fragments on c and d.
	c.PowerOffLosingWrites()
	d.PowerOffLosingWrites()
	pool.PowerOn(c, d)
	p.AwaitLiveness()
	p.AwaitHealth("spread", api.HealthHealthy)
	loseAndReadBack(p, a, d, "spread", files)
}

func TestANewBrickMissesNoWriteOfAClientThatStillReachesTheOldOne(t *testing.T) {
	p := sparePool(t, 4, "2s")
	a, b, c, d := p.Peers[0], p.Peers[1], p.Peers[2], p.Peers[3]
	old := c.BrickIn(a.CreateStarted(placedOn(pool.Replica3("data"), a, b, c)))
	m := p.Client.Mount(c, "data")
	m.AwaitBricks(3)
	files := m.Write(1, 5)
	p.Client.WriteFile(m.Dir+"/ledger", "before")
	p.Client.WriteFile(m.Dir+"/deleted", "before")
	writer := m.StartWriter(2)

	c.Freeze()
	waiting := awaitHeld(t, a, "data", api.ReasonClientsOutdated, "on client")
	require.NotEqual(t, api.HealthHealthy, waiting.Health.Status)
	p.AwaitHealth("data", api.HealthDegraded)
	require.Equal(t, old.Claim, a.DeviceOf(c).UsedSize)
	// These blame nobody, and no heal could tell them from what was there.
	p.Client.Run("sh", "-c", `printf BEHIND | dd of="$1"/ledger conv=notrunc,fsync status=none && rm "$1"/deleted`, "sh", m.Dir)
	require.Equal(t, "BEHIND", c.Run("cat", old.Path+"/ledger"), "the client still writes to the old brick")
	writer.AwaitProgress()
	files = files.With(writer.Stop())

	// The old brick and its self-heal daemon run on, out of the pool's reach.
	m.Unmount()
	brick := d.BrickIn(p.AwaitHealth("data", api.HealthHealthy))
	d.RequireFiles(brick.Path, files)
	require.Equal(t, "BEHIND", d.Run("cat", brick.Path+"/ledger"))
	d.Run("test", "!", "-e", brick.Path+"/deleted")
	require.Empty(t, a.Run("ls", "/run/gluster/metrics"), "asking a brick for its clients leaves no files")
	c.Thaw()
}

func TestKillingTheDaemonsAtEachStageOfAReplacementLosesNothing(t *testing.T) {
	p := sparePool(t, 4, "0")
	a, b, c, d := p.Peers[0], p.Peers[1], p.Peers[2], p.Peers[3]
	old := c.BrickIn(a.CreateStarted(placedOn(pool.Replica3("data"), a, b, c)))
	files := fill(p, a, "data", 1)
	bounce := func() {
		live := p.Live()
		for _, peer := range live {
			peer.KillDaemon()
		}
		pool.StartDaemons(live...)
		p.AwaitLiveness()
	}
	p.AwaitHealth("data", api.HealthHealthy)

	// A client that cannot fetch the new volfile holds the rebuild at its start.
	m := p.Client.Mount(c, "data")
	m.AwaitBricks(3)
	c.Freeze()
	p.AwaitLiveness()
	unmade := d.Break("mkfs.xfs")
	replaceBrick(t, a, old)
	awaitHeld(t, a, "data", api.ReasonClientsOutdated, "on client")
	bounce()
	files = files.With(m.Write(2, 3))

	// The old brick is stopped and the marks are made, with no new brick yet.
	c.Thaw()
	awaitHeld(t, a, "data", api.ReasonBrickRebuilding, "is being healed")
	bounce()
	files = files.With(m.Write(3, 3))

	require.Len(t, pool.ReplacedBricks(a.Volume("data")), 1, "the old storage stays until the heal is over")
	require.Zero(t, a.DeviceOf(c).PendingReleaseSize)
	require.Len(t, c.Images(), 1)

	// The heal may end at any moment after Mend, so the old storage is held first.
	holder := c.Background("sh", "-c", `cd "$1" && touch /run/held && exec sleep 600`, "sh", old.Path)
	awaitOutput(t, c.Node, "held", "ls /run")
	unmade.Mend()
	d.AwaitBrickOnline("data")
	filling := a.Volume("data")
	require.Equal(t, hasReason(filling, api.ReasonBrickRebuilding), len(pool.ReplacedBricks(filling)) == 1, "the old storage stays as long as the heal lasts")
	bounce()

	// The old storage is released but cannot be removed yet.
	brick := d.BrickIn(p.AwaitHealth("data", api.HealthHealthy))
	require.Equal(t, old.Claim, a.DeviceOf(c).PendingReleaseSize)
	bounce()
	c.Kill(holder.PID())
	d.RequireFiles(brick.Path, files)
	readBack(p, d, "data", files)
}

func TestADeadDiskIsSwappedInAPoolOfThree(t *testing.T) {
	p := sparePool(t, 3, "1h")
	a, b, c := p.Peers[0], p.Peers[1], p.Peers[2]
	arbiter := api.VolumeCreateRequest{Name: "arbiter", Size: pool.VolumeSize, Replica: 2, Arbiter: 1}
	files := map[string]pool.Files{}
	for _, request := range []api.VolumeCreateRequest{pool.Replica3("data"), pool.Replica3("stopped"), disperse3("spread"), arbiter} {
		a.CreateStarted(request)
		files[request.Name] = fill(p, a, request.Name, 1)
	}
	a.Stop("stopped")
	a.Create(pool.Replica3("created"))
	plain := c.BrickIn(a.CreateStarted(placedOn(api.VolumeCreateRequest{Name: "plain", Size: pool.VolumeSize}, c)))
	require.Contains(t, refusedReplacement(t, a, plain, true), "cannot be replaced, even with force")
	_, err := a.TryCLI(t.Context(), "-y", "device", "remove", "--force", "c", pool.DeviceDir)
	require.ErrorContains(t, err, "still holds a working brick")

	c.PowerOff()
	require.NoError(t, c.Host.PowerOn())
	c.Run("rm", "-r", pool.DeviceDir)
	c.StartDaemon()
	p.AwaitLiveness()
	a.CLI("-y", "device", "remove", "--force", "c", pool.DeviceDir)
	awaitHeld(t, a, "data", api.ReasonNoPlace, "add a device to c")
	c.AddDevice(pool.DeviceDir, deviceSize)

	awaitHeld(t, a, "stopped", api.ReasonBrickRebuilding, "once the volume is started")
	a.Start("stopped")
	awaitHeld(t, a, "plain", api.ReasonSurvivorsIncomplete, "EMPTY")
	a.CLI("-y", "volume", "replace-brick", "plain", "c", "--force")
	for _, name := range []string{"created", "plain", "data", "spread", "arbiter", "stopped"} {
		p.AwaitHealth(name, api.HealthHealthy)
	}
	fill(p, a, "plain", 1)
	c.RequireFiles(c.BrickIn(a.Volume("data")).Path, files["data"])
	c.RequireFiles(c.BrickIn(a.Volume("stopped")).Path, files["stopped"])

	// One image that goes missing is rebuilt with no grace, and an arbiter stays one.
	keeper := pool.Bricks(a.Volume("arbiter"))[2]
	owner := p.Peers[slices.IndexFunc(p.Peers, func(peer *pool.Peer) bool { return peer.ID == keeper.PeerID })]
	owner.Run("rm", pool.Image(keeper))
	_, err = a.API.StartVolume(t.Context(), "arbiter", true)
	require.NoError(t, err)
	owner.AwaitBrick("arbiter", "is replaced", func(b api.BrickStatus) bool { return b.Info.ID != keeper.ID })
	successor := pool.Bricks(p.AwaitHealth("arbiter", api.HealthHealthy))[2]
	require.NotEqual(t, keeper.ID, successor.ID)
	require.Equal(t, []any{api.BrickArbiter, keeper.Claim}, []any{successor.Type, successor.Claim})

	loseAndReadBack(p, a, b, "spread", files["spread"])
	readBack(p, b, "arbiter", files["arbiter"])
}

func TestTwoEmptyReplicasNeverOutvoteTheOneWithTheData(t *testing.T) {
	p := sparePool(t, 3, "0")
	a, b, c := p.Peers[0], p.Peers[1], p.Peers[2]
	// The brick that is killed must take none of the other volume with it.
	p.SetMultiplex(false)
	a.CreateStarted(placedOn(api.VolumeCreateRequest{Name: "data", Size: pool.VolumeSize}, c))
	a.CreateStarted(api.VolumeCreateRequest{Name: "busy", Size: pool.VolumeSize, Distribute: 2})
	files := fill(p, a, "data", 1)
	writer := p.Client.Mount(a, "busy").StartWriter(1)
	_, err := a.API.ExpandVolume(t.Context(), "busy", api.VolumeExpandRequest{Replica: 3})
	require.NoError(t, err)
	raised, err := a.API.ExpandVolume(t.Context(), "data", api.VolumeExpandRequest{Replica: 3})
	require.NoError(t, err)
	require.Equal(t, 3, raised.ReplicaCount)
	require.NotEqual(t, api.HealthHealthy, raised.Health.Status)

	fault := c.Break("glusterfsd")
	c.Kill(c.AwaitBrickOnline("data").PID)
	p.Client.Run("mkdir", "/mnt/try")
	_, err = p.Client.Try(t.Context(), "sh", "-c", "mount -t glusterfs a:/data /mnt/try && mkdir /mnt/try/seed-1")
	require.Error(t, err, "empty bricks took a write by themselves")
	p.Client.Run("sh", "-c", "umount /mnt/try || true")
	fault.Mend()

	healed := p.AwaitHealth("data", api.HealthHealthy)
	for _, peer := range p.Peers {
		peer.RequireFiles(peer.BrickIn(healed).Path, files)
	}
	p.AwaitHealth("busy", api.HealthHealthy)
	written := writer.Stop()
	loseAndReadBack(p, a, b, "busy", written)
}

func TestAPeerLostForGoodHasItsBricksReplacedOnANewOneAndIsThenRemoved(t *testing.T) {
	p := sparePool(t, 3, "0")
	a, c := p.Peers[0], p.Peers[2]
	built := a.CreateStarted(pool.Replica3("built"))
	files := map[string]pool.Files{"built": fill(p, a, "built", 1)}
	c.PowerOff()
	p.AwaitLiveness()
	pending := a.CreateStarted(pool.Replica3("pending"))
	files["pending"] = fill(p, a, "pending", 2)

	d := p.NewPeer()
	d.StartDaemon()
	a.Add(d)
	d.AddDevice(pool.DeviceDir, deviceSize)
	replaceBrick(t, a, c.BrickIn(built))
	replaceBrick(t, a, c.BrickIn(pending))
	for name, want := range files {
		d.RequireFiles(d.BrickIn(p.AwaitHealth(name, api.HealthHealthy)).Path, want)
	}
	require.Zero(t, a.DeviceOf(c).UsedSize)

	require.NoError(t, a.API.ForceRemovePeer(t.Context(), c.ID))
	p.AwaitVoters(3)
	require.Len(t, devices(t, d), 3)
	for name := range files {
		p.AwaitHealth(name, api.HealthHealthy)
	}
}

func TestTheFirstOfTwoReplicasIsReplacedAndTheVolumeThenGainsAThird(t *testing.T) {
	p := sparePool(t, 3, "0")
	a := p.Peers[0]
	request := pool.Replica3("pair")
	request.Replica = 2
	volume := a.CreateStarted(request)
	files := fill(p, a, "pair", 1)

	replaceBrick(t, a, pool.Bricks(volume)[0])
	p.AwaitHealth("pair", api.HealthHealthy)
	files = files.With(fill(p, a, "pair", 2))
	a.CLI("volume", "add-brick", "pair", "--replica", "3")
	volume = p.AwaitHealth("pair", api.HealthHealthy)
	require.Len(t, pool.Bricks(volume), 3)
	requireOnEveryBrick(p, volume, files)
}
