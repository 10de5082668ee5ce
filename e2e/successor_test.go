package e2e

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func mountBlankDisk(peer *pool.Peer, dir, size string) {
	peer.Run("mount", "--mkdir", "-t", "tmpfs", "-o", "size="+size, "disk", dir)
}

func TestANamedBrickIsReplacedAtItsOwnPathOrOnADeviceThatFitsItsFiles(t *testing.T) {
	const disk, dir, kept = "/mnt/srv/disk", "/mnt/srv/disk/brick", "/mnt/kept"
	p := newPool(t, pool.Spec{Peers: 3, Client: true})
	a, b, c := p.Peers[0], p.Peers[1], p.Peers[2]
	for _, peer := range p.Peers {
		mountBlankDisk(peer, "/mnt/srv", "1G")
		mountBlankDisk(peer, disk, "100G")
	}
	a.CLI("volume", "create", "data", "replica", "3", "a:"+dir, "b:"+dir, "c:"+dir, "force")
	old := c.BrickIn(a.Start("data"))
	m := p.Client.Mount(a, "data")
	files := m.Write(1, 10)
	inPlace := []string{"volume", "replace-brick", "data", "c:" + dir, "c:" + dir, "commit", "force"}
	refused := func(why string, args ...string) {
		t.Helper()
		result, err := a.TryCLI(t.Context(), args...)
		require.Error(t, err)
		require.Contains(t, result.Stderr, why)
		require.Equal(t, old.ID, c.BrickIn(a.Volume("data")).ID)
	}
	refused("is or was a brick", inPlace...)
	c.Run("mkdir", disk+"/used")
	c.WriteFile(disk+"/used/precious", "kept")
	refused("holds files", "-y", "volume", "replace-brick", "data", "c", "c:"+disk+"/used", "--force", "--reuse-bricks")

	mountBlankDisk(c, "/mnt/small", "64K")
	refused("/mnt/small/brick is too small", "-y", "volume", "replace-brick", "data", "c", "c:/mnt/small/brick", "commit", "force", "--force")
	refused("/mnt/small/brick is too small", "volume", "add-brick", "data", "--replica", "4", "c:/mnt/small/brick", "--force")

	c.Run("mount", "--mkdir", "--bind", disk, kept)
	c.Run("umount", "--lazy", disk)
	refused("no disk is mounted at "+disk, inPlace...)
	awaitHeld(t, a, "data", api.ReasonStorageLost, strings.Join(inPlace[:5], " "))
	writer := m.StartWriter(2)
	mountBlankDisk(c, disk, "100G")
	a.CLI(inPlace...)
	heir := c.BrickIn(a.Volume("data"))
	b.CLI(inPlace...)
	require.Equal(t, heir.ID, c.BrickIn(p.AwaitHealth("data", api.HealthHealthy)).ID, "a repeat changes nothing")
	writer.AwaitProgress()
	files = files.With(writer.Stop())
	p.AwaitHealth("data", api.HealthHealthy)
	c.RequireFiles(dir, files)
	awaitProblems(t, p, a)

	// The old disk has the volume's id too, and lacks writes that nothing blames it for.
	a.Stop("data")
	c.Run("mount", "--bind", kept, disk)
	require.True(t, hasReason(a.Start("data"), api.ReasonStorageLost))
	c.Run("umount", disk)
	p.AwaitHealth("data", api.HealthHealthy)

	b.AddDevice(pool.DeviceDir, deviceSize)
	placed := b.BrickIn(replaceBrick(t, a, b.BrickIn(a.Volume("data"))))
	p.AwaitHealth("data", api.HealthHealthy)
	b.RequireFiles(placed.Path, files)
	b.Run("fallocate", "--length", strconv.FormatUint(placed.Claim*2/3, 10), placed.Path+"/../filler")
	pool.Eventually(t, "the brick grows as it fills", func(ctx context.Context) error {
		volume, err := a.API.Volume(ctx, "data")
		if err == nil && (b.BrickIn(volume).Claim == placed.Claim || len(volume.Health.Reasons) > 0) {
			return fmt.Errorf("the volume is %+v", volume)
		}
		return err
	})
}

func TestNamedBricksOfDeadDisksAreReplacedInPlaceInEveryShape(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 3, Client: true})
	a, b, c := p.Peers[0], p.Peers[1], p.Peers[2]
	for _, peer := range p.Peers {
		mountBlankDisk(peer, "/mnt/one", "1G")
		mountBlankDisk(peer, "/mnt/two", "1G")
	}
	c.Run("sh", "-c", "truncate --size 320M /mnt/two/xfs && mkfs.xfs -q /mnt/two/xfs && mount -o loop /mnt/two/xfs /mnt/one")
	a.CLI("volume", "create", "spread", "disperse", "3", "a:/mnt/one/s", "b:/mnt/one/s", "c:/mnt/one/s", "--create-brick-dir")
	a.CLI("volume", "create", "data", "replica", "3", "a:/mnt/two/d", "b:/mnt/two/d", "c:/mnt/one/d", "--create-brick-dir")
	a.Start("spread")
	a.Start("data")
	fragments, files := fill(p, a, "spread", 1), fill(p, a, "data", 2)
	a.CLI("volume", "create", "plain", "b:/mnt/two/p", "--create-brick-dir")
	a.Start("plain")
	p.AwaitHealth("spread", api.HealthHealthy)

	c.Run("xfs_io", "-x", "-c", "shutdown", "/mnt/one")
	c.Run("umount", "--lazy", "/mnt/one")
	b.Run("umount", "--lazy", "/mnt/two")
	mountBlankDisk(b, "/mnt/two", "1G")
	a.CLI("volume", "replace-brick", "spread", "c", "c:/mnt/one/s")
	result, _ := a.TryCLI(t.Context(), "volume", "replace-brick", "data", "c", "c:/mnt/one/d")
	require.Contains(t, result.Stderr, "replace-brick data b:/mnt/two/d PEER:PATH c:/mnt/one/d PEER:PATH")
	a.CLI("volume", "replace-brick", "data", "c", "c:/mnt/one/d", "b", "b:/mnt/two/d")
	result, _ = a.TryCLI(t.Context(), "-y", "volume", "replace-brick", "plain", "b", "b:/mnt/two/p", "commit", "force")
	require.Contains(t, result.Stderr, "begin that subvolume again EMPTY", "stock's words give up no data")
	require.NotContains(t, a.CLI("-y", "volume", "replace-brick", "plain", "b", "b:/mnt/two/p", "--force"), api.ReasonBrickDeferred)
	p.AwaitHealth("data", api.HealthHealthy)
	b.RequireFiles("/mnt/two/d", files)
	c.RequireFiles("/mnt/one/d", files)
	p.AwaitHealth("spread", api.HealthHealthy)
	loseAndReadBack(p, b, a, "spread", fragments)
}

func TestNamedBricksOnOneFileSystemCountOnce(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 2, Client: true})
	a, b := p.Peers[0], p.Peers[1]
	mountBlankDisk(a, "/mnt/disk", "240M")
	mountBlankDisk(a, "/mnt/other", "100M")
	mountBlankDisk(b, "/mnt/disk", "900M")
	a.CLI("volume", "create", "data", "replica", "2", "a:/mnt/disk/1", "b:/mnt/disk/1", "a:/mnt/disk/2", "b:/mnt/disk/2", "--create-brick-dir")
	a.Start("data")
	m := p.Client.Mount(a, "data")
	awaitSize := func(mebibytes uint64) {
		t.Helper()
		pool.Eventually(t, fmt.Sprintf("df and the status show %d MiB", mebibytes), func(ctx context.Context) error {
			df, err := p.Client.Try(ctx, "df", "--block-size=1M", "--output=size", m.Dir)
			if err != nil || strings.Fields(df.Stdout)[1] != strconv.FormatUint(mebibytes, 10) {
				return fmt.Errorf("df says %q: %w", df.Stdout, err)
			}
			status, err := a.API.VolumeStatus(ctx, "data")
			if err == nil && status.Size.Capacity != mebibytes*pool.MiB {
				return fmt.Errorf("the status says %+v", status.Size)
			}
			return err
		})
	}
	awaitSize(240)
	files := m.Write(1, 10)

	a.CLI("volume", "add-brick", "data", "a:/mnt/disk/3", "b:/mnt/disk/3", "--create-brick-dir")
	m.AwaitBricks(6)
	awaitSize(240)

	awaitNoReason(t, a, "data", api.ReasonLayoutPending)
	p.AwaitHealth("data", api.HealthHealthy)
	a.CLI("volume", "replace-brick", "data", "a:/mnt/disk/1", "a:/mnt/other/1", "commit", "force")
	p.AwaitHealth("data", api.HealthHealthy)
	awaitSize(340)
	m.RequireFiles(files)
}
