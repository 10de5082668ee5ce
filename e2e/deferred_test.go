package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func TestAVolumeMadeWithAPeerOffHealsWhenThatPeerReturns(t *testing.T) {
	p, a, b, c := threePeers(t)
	c.PowerOff()
	p.AwaitLiveness()

	created := a.Create(pool.Replica3("data"))
	require.Equal(t, api.HealthDegraded, created.Health.Status)
	require.True(t, a.BrickIn(created).Provisioned)
	require.True(t, b.BrickIn(created).Provisioned)
	deferred := c.BrickIn(created)
	require.False(t, deferred.Provisioned)
	require.GreaterOrEqual(t, deferred.Claim, uint64(pool.VolumeSize))
	require.Equal(t, deferred.Claim, b.DeviceOf(c).UsedSize)

	b.Start("data")
	m := p.Client.Mount(a, "data")
	files := m.Write(1, 30)
	m.Unmount()
	require.NotEmpty(t, p.AwaitHealth("data", api.HealthDegraded).Health.Reasons)

	c.PowerOn()
	healed := c.BrickIn(p.AwaitHealth("data", api.HealthHealthy))
	require.Equal(t, deferred.ID, healed.ID)
	require.True(t, healed.Provisioned)
	c.RequireFiles(healed.Path, files)

	p.AwaitVoters(3)
	a.PowerOff()
	p.AwaitLiveness()
	m = p.Client.Mount(c, "data")
	m.RequireFiles(files)
	c.RequireFiles(healed.Path, m.Write(2, 3))
	p.AwaitHealth("data", api.HealthDegraded)
}

func TestANameThatOneOfTwoRunningReplicasMissedIsRefusedUntilTheThirdIsBack(t *testing.T) {
	p, a, b, c := threePeers(t)
	a.CreateStarted(pool.Replica3("data"))
	setOptions(t, a, "data", map[string]string{"network.ping-timeout": "10"})
	p.AwaitVoters(3)
	m := p.Client.Mount(a, "data")
	c.PowerOff()
	p.AwaitLiveness()
	missed := m.Dir + "/missed"
	p.Client.Run("sh", "-c", "echo kept | dd conv=fsync of="+missed)

	b.PowerOff()
	c.PowerOn()
	awaitSuccess(t, p.Client, "mktemp", "--tmpdir="+m.Dir)
	result, _ := p.Client.Try(t.Context(), "stat", "--cached=never", missed)
	require.Contains(t, result.Stderr, "Transport endpoint is not connected")

	b.PowerOn()
	healed := c.BrickIn(p.AwaitHealth("data", api.HealthHealthy))
	require.Equal(t, "kept", strings.TrimSpace(c.Run("cat", healed.Path+"/missed")))
}

func TestEveryVolumeOperationWorksWithAPeerOff(t *testing.T) {
	p, a, b, c := threePeers(t)
	a.CreateStarted(pool.Replica3("stopped"))
	a.CreateStarted(pool.Replica3("deleted"))
	a.Create(pool.Replica3("started"))
	c.PowerOff()
	p.AwaitLiveness()

	a.Create(pool.Replica3("created"))
	require.Equal(t, api.VolumeStarted, b.Start("started").State)
	require.Equal(t, api.VolumeStopped, a.Stop("stopped").State)
	a.Stop("deleted")
	b.Delete("deleted")
	require.NotContains(t, a.CLI("volume", "list"), "deleted")
	awaitCLI(t, a, "volume info started", 0, string(api.HealthDegraded))
	awaitVolumeStatus(t, a, "started", "serves with a copy missing", func(s api.VolumeStatus) bool {
		return s.Online && s.Size.Free > 0 && s.Info.Health.Status == api.HealthDegraded
	})
	pool.Eventually(t, "every brick but that of c is online", func(ctx context.Context) error {
		bricks, err := b.API.VolumeBricks(ctx, "started")
		wrong := func(brick api.BrickStatus) bool { return brick.Online == (brick.Info.PeerID == c.ID) }
		if err == nil && (len(bricks) != 3 || slices.ContainsFunc(bricks, wrong)) {
			return fmt.Errorf("they are %+v", bricks)
		}
		return err
	})

	c.PowerOn()
	c.AwaitBrick("created", "is provisioned", func(b api.BrickStatus) bool { return b.Info.Provisioned })
	p.AwaitHealth("started", api.HealthHealthy)
	p.Audit()
	require.Len(t, c.Images(), 3)
	require.Len(t, c.Processes("glusterfsd"), 1)
	require.Len(t, c.OpenBricks(), 1)
}

func TestACreateInTheInstantAfterAPowerCutSucceedsInTime(t *testing.T) {
	const promised = 12 * time.Second
	for name, leader := range map[string]bool{"of the leader": true, "of a follower": false} {
		t.Run(name, func(t *testing.T) {
			p := newPool(t, pool.Spec{Peers: 3, DeviceSize: deviceSize})
			leads := p.Leader()
			victim := p.Peers[slices.IndexFunc(p.Peers, func(peer *pool.Peer) bool { return (peer == leads) == leader })]

			victim.PowerOff()
			sent := time.Now()
			volume := p.Live()[0].Create(pool.Replica3("data"))
			require.Less(t, time.Since(sent), promised)
			for _, peer := range p.Peers {
				require.Equal(t, peer != victim, peer.BrickIn(volume).Provisioned, peer.Name())
			}
		})
	}
}

func TestAPeerThatHangsOrIsCutOffCountsAsOfflineAndCatchesUp(t *testing.T) {
	p, a, _, c := threePeers(t)
	for _, fault := range []struct {
		volume     string
		begin, end func()
	}{
		{"frozen", c.Freeze, c.Thaw},
		{"cut-off", c.CutLink, c.RestoreLink},
	} {
		fault.begin()
		volume := a.CreateStarted(pool.Replica3(fault.volume))
		require.False(t, c.BrickIn(volume).Provisioned)
		require.Equal(t, api.HealthDegraded, volume.Health.Status)
		files := p.Client.Mount(a, fault.volume).Write(1, 5)

		fault.end()
		p.AwaitHealth(fault.volume, api.HealthHealthy)
		requireOnEveryBrick(p, volume, files)
	}
}

func TestADeferredBrickKeepsItsPlaceAndItsClaimThroughRestarts(t *testing.T) {
	p, a, b, c := threePeers(t)
	c.PowerOff()
	p.AwaitLiveness()
	volume := a.CreateStarted(pool.Replica3("data"))
	claims := devices(t, a)

	for range 2 {
		a.StopDaemon()
		a.StartDaemon()
		p.AwaitLiveness()
		b.KillDaemon()
		b.StartDaemon()
		p.AwaitLiveness()
	}

	p.Audit()
	for _, peer := range p.Peers {
		require.Equal(t, peer.BrickIn(volume), peer.BrickIn(b.Volume("data")))
	}
	require.Equal(t, claims, devices(t, b))
}

func TestAReturningPeerRemovesOnlyTheOldBrickOfAReusedName(t *testing.T) {
	p, a, b, c := threePeers(t)
	bystander := a.CreateStarted(pool.Replica3("bystander"))
	old := a.CreateStarted(pool.Replica3("data"))
	m := p.Client.Mount(a, "data")
	m.Write(1, 3)
	m.Unmount()
	c.PowerOff()
	p.AwaitLiveness()

	a.Stop("data")
	a.Delete("data")
	for _, peer := range p.Peers {
		require.Equal(t, peer.BrickIn(bystander).Claim, b.DeviceOf(peer).UsedSize, peer.Name())
	}
	require.Equal(t, c.BrickIn(old).Claim, b.DeviceOf(c).PendingReleaseSize)
	pool.Eventually(t, "a and b have removed their bricks", func(context.Context) error {
		if images := append(a.Images(), b.Images()...); len(images) != 2 {
			return fmt.Errorf("they have %v", images)
		}
		return nil
	})
	successor := b.CreateStarted(pool.Replica3("data"))
	require.NotEqual(t, old.ID, successor.ID)
	files := p.Client.Mount(b, "data").Write(2, 10)

	c.PowerOn()
	p.AwaitHealth("data", api.HealthHealthy)
	p.Audit()
	require.ElementsMatch(t, []string{pool.Image(c.BrickIn(bystander)), pool.Image(c.BrickIn(successor))}, c.Images())
	c.RequireFiles(c.BrickIn(successor).Path, files)
	require.Equal(t, "seed-2", c.Run("ls", c.BrickIn(successor).Path))
}
