package e2e

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// byVote lists the live peers, those that have no vote last.
func byVote(p *pool.Pool) []*pool.Peer { return slices.Concat(p.Seated()) }

func awaitDrain(t *testing.T, via, peer *pool.Peer, device string, want api.DrainState) (drain api.Drain) {
	t.Helper()
	pool.Eventually(t, fmt.Sprintf("the drain of %s is %s", peer.Name(), want), func(ctx context.Context) (err error) {
		if drain, err = via.API.Drain(ctx, peer.ID, device); err == nil && drain.State != want {
			return fmt.Errorf("it is %+v", drain)
		}
		return err
	})
	return drain
}

func TestRepairWaitsOutMaintenanceAndThenNeedsNoCommand(t *testing.T) {
	p := sparePool(t, 3, "2s")
	a, b, c := p.Peers[0], p.Peers[1], p.Peers[2]
	c.PowerOff()
	p.AwaitLiveness()
	deferred := c.BrickIn(a.CreateStarted(pool.Replica3("data")))
	files := fill(p, a, "data", 1)
	awaitHeld(t, b, "data", api.ReasonNoPlace, "add a peer with a device")

	a.CLI("peer", "maintenance", "on", "c")
	require.Contains(t, b.CLI("peer", "list"), "offline,maintenance")
	awaitHeld(t, b, "data", api.ReasonRepairHeld, "c is in maintenance")
	_, err := a.API.CreateVolume(t.Context(), pool.Replica3("refused"))
	require.ErrorContains(t, err, "c is in maintenance")
	d := p.NewPeer()
	d.StartDaemon()
	a.Add(d)
	d.AddDevice(pool.DeviceDir, deviceSize)
	a.CreateStarted(pool.Replica3("elsewhere"))
	require.Equal(t, deferred, c.BrickIn(a.Volume("data")))

	a.CLI("peer", "maintenance", "off", "c")
	d.RequireFiles(d.BrickIn(p.AwaitHealth("data", api.HealthHealthy)).Path, files)
	require.Zero(t, a.DeviceOf(c).UsedSize)
}

func TestNothingMovesWithTwoOfFivePeersOffUntilBothBricksAreReplacedTogether(t *testing.T) {
	p := sparePool(t, 5, "2s")
	peers := byVote(p)
	a, b, c, d, e := peers[0], peers[1], peers[2], peers[3], peers[4]
	before := a.CreateStarted(placedOn(pool.Replica3("both"), a, d, e))
	single := a.CreateStarted(placedOn(pool.Replica3("single"), a, b, e))
	files := writeThrough(p, a, "both", 1)
	a.CLI("peer", "maintenance", "on", e.Name())
	a.CLI("peer", "maintenance", "on", d.Name())
	d.PowerOff()
	e.PowerOff()
	pool.Eventually(t, "both leases have ended", func(ctx context.Context) error {
		v, err := a.API.Volume(ctx, "both")
		if err == nil && len(v.Health.Reasons) < 4 {
			return fmt.Errorf("its health is %+v", v.Health)
		}
		return err
	})
	a.CLI("peer", "maintenance", "off", d.Name())
	a.CLI("peer", "maintenance", "off", e.Name())
	require.Equal(t, pool.Bricks(single), pool.Bricks(awaitHeld(t, a, "single", api.ReasonRepairHeld, "more than a third")))
	require.Equal(t, pool.Bricks(before), pool.Bricks(awaitHeld(t, a, "both", api.ReasonRepairHeld, "more than a third")))

	replaced := replaceBrick(t, a, d.BrickIn(before))
	require.Len(t, pool.ReplacedBricks(replaced), 2)
	p.AwaitHealth("both", api.HealthHealthy)
	b.RequireFiles(b.BrickIn(replaced).Path, files)
	c.RequireFiles(c.BrickIn(replaced).Path, files)
}

func TestAFragmentThatTheOthersStillNeedIsNotReplaced(t *testing.T) {
	p := sparePool(t, 4, "2s")
	peers := byVote(p)
	a, c, spare, b := peers[0], peers[1], peers[2], peers[3]
	created := a.CreateStarted(placedOn(disperse3("data"), a, b, c))
	m := p.Client.Mount(a, "data")
	m.AwaitBricks(3)
	fault := c.Break("glusterfsd")
	c.Kill(c.AwaitBrickOnline("data").PID)
	files := m.Write(1, 10)
	m.Unmount()
	b.PowerOff()
	fault.Mend()

	awaitHeld(t, a, "data", api.ReasonSurvivorsIncomplete, "do not hold all its data")
	require.Contains(t, refusedReplacement(t, a, b.BrickIn(created), false), "--force")
	require.Zero(t, a.DeviceOf(spare).UsedSize)
	a.CLI("peer", "maintenance", "on", b.Name())
	b.PowerOn()
	require.Equal(t, b.BrickIn(created), b.BrickIn(p.AwaitHealth("data", api.HealthHealthy)))
	readBack(p, a, "data", files)
}

func TestAWipedPeerIsGivenUpAndItsReplicasAreRestored(t *testing.T) {
	p, a, b, c := threePeers(t)
	old := c.BrickIn(a.CreateStarted(pool.Replica3("built")))
	built := fill(p, a, "built", 1)
	c.PowerOff()
	p.AwaitLiveness()
	a.CreateStarted(pool.Replica3("pending"))
	pending := fill(p, a, "pending", 1)

	require.NoError(t, c.Host.PowerOn())
	c.Run("find", host.StateDir, host.DiskDir, "-mindepth", "1", "!", "-name", "auth", "-delete")
	c.StartDaemon()
	c.AwaitLone()
	require.NotEqual(t, old.PeerID, c.ID)
	require.NotEqual(t, api.HealthHealthy, b.Volume("built").Health.Status)
	pool.Eventually(t, "the pool does not count the wiped brick", func(ctx context.Context) error {
		v, err := b.API.Volume(ctx, "built")
		if err == nil && v.Health.Status != api.HealthDegraded {
			return fmt.Errorf("its health is %+v", v.Health)
		}
		return err
	})

	a.CLI("-y", "peer", "remove", "--force", "c")
	a.CLI("peer", "add", "c")
	c.Run("mkdir", "-p", pool.DeviceDir)
	a.CLI("device", "add", "c", pool.DeviceDir, "--provisioner", "loop")
	c.RequireFiles(c.BrickIn(p.AwaitHealth("built", api.HealthHealthy)).Path, built)
	c.RequireFiles(c.BrickIn(p.AwaitHealth("pending", api.HealthHealthy)).Path, pending)
	readBack(p, c, "built", built)
}

func TestADrainMovesBricksAndTheVoteWithoutAFailedWrite(t *testing.T) {
	p := sparePool(t, 4, "0")
	peers := byVote(p)
	a, b, c, d := peers[0], peers[1], peers[2], peers[3]
	a.CreateStarted(placedOn(pool.Replica3("data"), a, b, c))
	a.CreateStarted(placedOn(api.VolumeCreateRequest{Name: "plain", Size: pool.VolumeSize}, c))
	writer := p.Client.Mount(c, "data").StartWriter(1)

	// Two bricks of one subvolume are due at once, and go one after the other.
	const second = host.DiskDir + "/disk2"
	b.AddDevice(second, deviceSize/4)
	a.CLI("peer", "drain", c.Name())
	a.CLI("device", "drain", b.Name(), pool.DeviceDir)
	require.True(t, a.DeviceOf(b).Draining)
	awaitDrain(t, a, b, pool.DeviceDir, api.DrainDone)
	pool.Eventually(t, "only the brick with no copy is left", func(ctx context.Context) error {
		drain, err := a.API.Drain(ctx, c.ID, "")
		if err == nil && (len(drain.Bricks) != 1 || drain.State != api.DrainBlocked) {
			return fmt.Errorf("the drain is %+v", drain)
		}
		return err
	})
	require.Contains(t, a.CLI("peer", "drain", c.Name(), "--status"), "plain: subvolume plain-distribute-0 has no second copy")
	a.Stop("plain")
	a.Delete("plain")
	require.False(t, awaitDrain(t, a, c, "", api.DrainDone).Voter)
	p.AwaitVoters(3)

	files := writer.Stop()
	moved := p.AwaitHealth("data", api.HealthHealthy)
	require.Equal(t, second, b.BrickIn(moved).RootDevice)
	b.RequireFiles(b.BrickIn(moved).Path, files)
	d.RequireFiles(d.BrickIn(moved).Path, files)
	a.CLI("peer", "drain", c.Name(), "--cancel")
	a.Create(placedOn(pool.Replica3("again"), a, b, c))
}

func TestABrickThatWasReplacedAfterABackupServesNothingOnceThatIsRestored(t *testing.T) {
	p := sparePool(t, 4, "0")
	a, b, c := p.Peers[0], p.Peers[1], p.Peers[2]
	old := c.BrickIn(a.CreateStarted(placedOn(pool.Replica3("data"), a, b, c)))
	files := fill(p, a, "data", 1)
	followPlaybook(t, a, "Backups")
	_, err := os.Stat(a.Outside(backupFile))
	require.NoError(t, err)

	c.PowerOff()
	p.AwaitLiveness()
	replaceBrick(t, a, old)
	p.AwaitHealth("data", api.HealthHealthy)
	files = files.With(fill(p, a, "data", 2))

	live := p.Live()
	for _, peer := range live {
		peer.StopDaemon()
	}
	a.Run("glusterd2", "recover", "--localstatedir", host.StateDir, "--from-backup", backupFile, "--yes")
	require.NoError(t, c.Host.PowerOn())
	// Two old voters that found a absent would go on with the old records.
	a.StartDaemon()
	pool.StartDaemons(allBut(p.Peers, a)...)
	restored := awaitHeld(t, a, "data", api.ReasonBrickStale, "on c")
	require.Equal(t, old.ID, c.BrickIn(restored).ID)
	p.AwaitLiveness()
	a.AwaitBrickOnline("data")
	b.AwaitBrickOnline("data")
	readBack(p, c, "data", files)
	require.Empty(t, c.Processes("glusterfsd"))
	require.Equal(t, 1, strings.Count(c.Console(), "started a brick"), "the old brick ran only before the backup")

	// Its successor is storage that no record explains, and is kept.
	d := p.Peers[3]
	require.Len(t, d.Images(), 1)
	// The recovered store grows through two voters, and d may be the second.
	p.AwaitVoters(3)
	d.PowerOff()
	p.AwaitLiveness()
	a.CLI("-y", "peer", "remove", "--force", d.Name())
	replaceBrick(t, a, old)
	c.RequireFiles(c.BrickIn(p.AwaitHealth("data", api.HealthHealthy)).Path, files)
}
