package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// healOf returns what via says of the brick of owner.
func healOf(t *testing.T, via, owner *pool.Peer, volume string, view api.HealView) api.BrickHeal {
	t.Helper()
	bricks, err := via.API.HealInfo(t.Context(), volume, view)
	require.NoError(t, err)
	i := slices.IndexFunc(bricks, func(b api.BrickHeal) bool { return b.HostID == owner.ID.String() })
	require.GreaterOrEqual(t, i, 0, "%+v", bricks)
	return bricks[i]
}

func namesIn(b api.BrickHeal) []string {
	var names []string
	for _, file := range b.Files {
		names = append(names, file.Name)
	}
	return names
}

func TestHealRoutesWorkWithAPeerOffAndItsBrickHealsAtOnceOnReturn(t *testing.T) {
	p, a, b, c := threePeers(t)
	ctx := t.Context()
	a.Create(pool.Replica3("data"))
	requireRefusal(t, a.API.Heal(ctx, "data", false), "not started")
	volume := a.Start("data")
	require.NoError(t, b.API.Heal(ctx, "data", false), "right after the start")
	a.CreateStarted(api.VolumeCreateRequest{Name: "coded", Size: pool.VolumeSize, Disperse: 3})
	a.CreateStarted(api.VolumeCreateRequest{Name: "plain", Size: pool.VolumeSize})
	requireRefusal(t, a.API.Heal(ctx, "plain", false), "neither replicated nor dispersed")
	_, err := a.API.HealInfo(ctx, "data", "granular-entry-heal-op")
	requireRefusal(t, err, "info-summary")
	require.Equal(t, http.StatusNotFound, client.StatusOf(a.API.Heal(ctx, "absent", false)))
	status, _, err := a.Do(ctx, http.MethodPost, "/v1/volumes/data/heal?type=half", "")
	require.NoError(t, err)
	require.Equal(t, http.StatusBadRequest, status)
	_, body, err := a.Do(ctx, http.MethodGet, "/v1/volumes/data/heal-info", "")
	require.NoError(t, err)
	require.Contains(t, string(body), `"status":"Connected","entries":0}`)

	mount, coded := p.Client.Mount(a, "data"), p.Client.Mount(a, "coded")
	mount.AwaitBricks(3)
	coded.AwaitBricks(3)
	c.PowerOff()
	p.AwaitLiveness()
	files := mount.Write(1, 5)
	const odd = "/two words & <more> é"
	p.Client.WriteFile(mount.Dir+odd, "odd")
	coded.Write(2, 1)

	listed := healOf(t, b, a, "data", api.HealViewPending)
	require.Equal(t, a.Host.Address().String()+":"+a.BrickIn(volume).Path, listed.Name)
	require.Subset(t, namesIn(listed), []string{odd, "/seed-1/file-0005"})
	require.Len(t, listed.Files, *listed.Entries)
	require.Contains(t, listed.Files, api.HealFile{Name: "/", GFID: "00000000-0000-0000-0000-000000000001"})
	absent := healOf(t, a, c, "data", api.HealViewSummary)
	require.NotEqual(t, api.HealConnected, absent.Status)
	require.Equal(t, -1, *absent.TotalEntries)
	require.Contains(t, namesIn(healOf(t, b, a, "coded", api.HealViewPending)), "/seed-2/file-0001")
	require.Zero(t, *healOf(t, b, a, "coded", api.HealViewSplitBrain).Entries)
	require.Contains(t, b.CLI("volume", "heal", "info", "data"), odd)
	p.Client.WriteFile(mount.Dir+"/bell\a and bad \xff byte", "odd")
	require.Len(t, healOf(t, b, a, "data", api.HealViewPending).Files, len(listed.Files)+1, "a name that is no text hides nothing")
	b.CLI("volume", "heal", "index", "data")

	// The wait is far shorter than GlusterFS's own ten minutes between crawls.
	c.PowerOn()
	pool.Eventually(t, "the volume is healed", func(ctx context.Context) error {
		v, err := a.API.Volume(ctx, "data")
		require.False(t, hasReason(v, api.ReasonSplitBrain), "a pending heal is no split-brain: %+v", v.Health)
		if err == nil && v.Health.Status != api.HealthHealthy {
			return fmt.Errorf("its health is %+v", v.Health)
		}
		return err
	})
	requireOnEveryBrick(p, volume, files)
	require.Zero(t, *healOf(t, c, a, "data", api.HealViewSummary).TotalEntries)

	// No mark tells of a file that is lost behind GlusterFS's back.
	mount.Unmount()
	lost := c.BrickIn(volume).Path + "/seed-1/file-0001"
	c.Run("find", c.BrickIn(volume).Path, "-samefile", lost, "-delete")
	a.CLI("volume", "heal", "full", "data")
	pool.Eventually(t, "the full heal has brought the file back", func(ctx context.Context) error {
		_, err := c.Try(ctx, "test", "-s", lost)
		return err
	})
	p.AwaitHealth("data", api.HealthHealthy)
	requireOnEveryBrick(p, volume, files)
}

func TestASelfHealDaemonThatHangsIsReplacedAndTheHealGoesOn(t *testing.T) {
	p, a, b, c := threePeers(t)
	a.CreateStarted(pool.Replica3("data"))
	c.PowerOff()
	p.AwaitLiveness()
	files := fill(p, a, "data", 1)
	for _, peer := range []*pool.Peer{a, b} {
		pool.Eventually(t, "the self-heal daemon heals the volume", func(ctx context.Context) error { return peer.API.Heal(ctx, "data", false) })
		healers := peer.Processes("glusterfs")
		require.Len(t, healers, 1)
		peer.Hang(healers[0].PID)
	}

	c.PowerOn()
	c.RequireFiles(c.BrickIn(p.AwaitHealth("data", api.HealthHealthy)).Path, files)
}
