package volume

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

func replica3() request { return request{Name: "v", Size: gib, Replica: 3} }

func TestACreateDefersTheBrickOfAnOfflinePeerAndClaimsItsSpace(t *testing.T) {
	p := newPool(t, 2*gib, 2*gib, 2*gib)
	p.set(off, 0)
	d := p.daemon(1)

	before := p.snapshot().Revision
	dry := d.POST("?dry-run=true", replica3()).volume(http.StatusOK)
	require.Equal(t, before, p.snapshot().Revision)

	created := d.POST("", replica3())
	require.Equal(t, "/v1/volumes/v", created.Header().Get("Location"))
	for _, v := range []api.Volume{dry, created.volume(http.StatusCreated), d.GET("/v").volume(http.StatusOK)} {
		require.Equal(t, api.HealthDegraded, v.Health.Status)
		require.Equal(t, api.ReasonBrickDeferred, v.Health.Reasons[0].Code)
		for i, n := range []int{1, 2, 0} {
			b := v.Subvols[0].Bricks[i]
			require.Equal(t, api.Brick{
				ID: b.ID, Path: "/bricks/" + b.ID.String() + "/brick", VolumeID: v.ID, VolumeName: "v", PeerID: peerID(n), Host: fmt.Sprint("host", n),
				Type: api.BrickData, Provisioned: n != 0, RootDevice: "/data", LvName: b.ID.String(), Claim: gib,
			}, b)
		}
	}
	require.Equal(t, "volume already exists", d.POST("", replica3()).failure(http.StatusBadRequest))
	p.requireClaims(gib, gib, gib)

	stored, _ := p.snapshot().Volume("v")
	require.NotContains(t, created.Body.String(), stored.Login.Password)
}

func TestEveryShapeIsShownAsGlusterD2ShowsIt(t *testing.T) {
	p := newPool(t, 9*gib, 9*gib, 9*gib)
	d := p.daemon(0)
	for i, test := range []struct {
		req  request
		want string
	}{
		{request{Distribute: 2}, "Distribute 2x1+0 0=0+0 v0-distribute-1 Brick v0-client-1"},
		{request{Replica: 2, Arbiter: 1}, "Replicate 1x2+1 0=0+0 v1-replicate-0 Arbiter v1-client-2"},
		{request{Replica: 3, Distribute: 2}, "Distributed-Replicate 2x3+0 0=0+0 v2-replicate-1 Brick v2-client-5"},
		{request{Disperse: 3}, "Disperse 1x1+0 3=2+1 v3-disperse-0 Brick v3-client-2"},
		{request{Disperse: 3, Distribute: 2}, "Distributed-Disperse 2x1+0 3=2+1 v4-disperse-1 Brick v4-client-5"},
	} {
		test.req.Name, test.req.Size = fmt.Sprint("v", i), 1e9
		v := d.POST("", test.req).volume(http.StatusCreated)
		stored, _ := p.snapshot().Volume(v.Name)
		last, slots := v.Subvols[len(v.Subvols)-1], stored.Slots()
		require.Equal(t, test.want, fmt.Sprintf("%s %dx%d+%d %d=%d+%d %s %s %s", v.Type, v.DistributeCount, v.ReplicaCount, v.ArbiterCount,
			v.DisperseCount, v.DisperseDataCount, v.DisperseRedundancyCount, last.Name, last.Bricks[len(last.Bricks)-1].Type,
			slots[len(slots)-1].Name))
		require.EqualValues(t, 1e9, v.Capacity)
		require.GreaterOrEqual(t, last.Bricks[0].Claim*uint64(v.DistributeCount*max(1, v.DisperseDataCount)), v.Capacity)
	}
}

func TestACreateWithoutItsQuorumLeavesNothing(t *testing.T) {
	p := newPool(t, 2*gib, 2*gib, 2*gib)
	d := p.daemon(0)
	strict := replica3()
	strict.AllowDegraded = new(false)

	p.set(off, 2)
	require.Contains(t, d.POST("", strict).failure(http.StatusBadRequest), `set "allow-degraded": true`)
	p.set(off, 1)
	require.Contains(t, d.POST("", replica3()).failure(http.StatusBadRequest), "a has room; b is offline; c is offline")
	p.set(failing, 1)
	require.Contains(t, d.POST("", replica3()).failure(http.StatusServiceUnavailable), "on b, disk on fire; c is offline")
	p.set(sound, 2)
	require.Contains(t, d.POST("", strict).failure(http.StatusServiceUnavailable), "on b, disk on fire")
	require.Empty(t, p.snapshot().Volumes())
	p.requireClaims(0, 0, 0)

	require.Equal(t, api.HealthDegraded, d.POST("", replica3()).volume(http.StatusCreated).Health.Status)
	p.requireClaims(gib, gib, gib)
}

func TestACreatePlansAgainAroundPeersThatTurnOutToBeOff(t *testing.T) {
	p := newPool(t, 4*gib, 3*gib, 2*gib)
	p.set(justOff, 0, 1)
	d := p.daemon(2)
	require.Equal(t, api.HealthHealthy, d.POST("", request{Name: "one", Size: gib}).volume(http.StatusCreated).Health.Status)
	require.Contains(t, d.POST("", replica3()).failure(http.StatusBadRequest), "a is offline; b is offline")
	p.requireClaims(0, 0, gib)
}

// race sends requests at once through three daemons, and counts the statuses.
func race(p *pool, n int, name func(int) string) map[int]int {
	daemons := []daemon{p.daemon(0), p.daemon(1), p.daemon(2)}
	for _, d := range daemons {
		d.run()
	}
	codes := make([]int, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { codes[i] = daemons[i%3].POST("", request{Name: name(i), Size: gib, Replica: 3}).Code })
	}
	wg.Wait()
	counts := map[int]int{}
	for _, code := range codes {
		counts[code]++
	}
	return counts
}

func TestRacingCreatesTakeExactlyTheRoomThereIs(t *testing.T) {
	p := newPool(t, 5*gib, 5*gib, 5*gib)
	require.Equal(t, map[int]int{http.StatusCreated: 5, http.StatusBadRequest: 25}, race(p, 30, func(i int) string {
		return fmt.Sprint("v", i)
	}))
	require.Len(t, p.snapshot().Volumes(), 5)
	p.requireClaims(5*gib, 5*gib, 5*gib)
}

func TestRacingCreatesOfOneNameMakeOneVolume(t *testing.T) {
	p := newPool(t, 5*gib, 5*gib, 5*gib)
	require.Equal(t, map[int]int{http.StatusCreated: 1, http.StatusBadRequest: 8}, race(p, 9, func(int) string { return "v" }))
	p.requireClaims(gib, gib, gib)
}

// abandon has peer a die between the commit of a create and its acceptance.
func abandon(p *pool) {
	ctx, die := context.WithCancel(p.t.Context())
	defer die()
	creator := p.daemonWith(0, &interrupted{pool: p, step: die})
	require.Contains(p.t, creator.send(ctx, http.MethodPost, "", replica3()).failure(http.StatusInternalServerError), "outcome is unknown")
	v, _ := p.snapshot().Volume("v")
	require.True(p.t, v.Pending)
}

func TestAnotherDaemonFinishesTheCreateOfOneThatDied(t *testing.T) {
	p := newPool(t, 2*gib, 2*gib, 2*gib)
	abandon(p)
	p.set(off, 0)
	d := p.daemon(1)
	d.GET("/v").is(http.StatusNotFound)
	require.JSONEq(t, "[]", d.GET("").Body.String())

	d.run()
	require.Equal(t, "volume already exists", d.POST("", replica3()).failure(http.StatusBadRequest))
	require.Equal(t, api.HealthDegraded, d.GET("/v").volume(http.StatusOK).Health.Status)
	p.requireClaims(gib, gib, gib)
}

func TestARestartedDaemonFinishesItsOwnCreate(t *testing.T) {
	p := newPool(t, 2*gib, 2*gib, 2*gib)
	abandon(p)
	d := p.daemon(0)
	d.run()
	require.Equal(t, api.HealthHealthy, d.POST("/v/start", nil).volume(http.StatusOK).Health.Status)
}

func TestAnAbandonedCreateThatCannotBeBuiltIsUndone(t *testing.T) {
	p := newPool(t, 2*gib, 2*gib, 2*gib)
	abandon(p)
	p.set(off, 0)
	p.set(failing, 2)
	d := p.daemon(1)
	d.run()
	d.POST("/v/start", nil).is(http.StatusNotFound)
	p.requireClaims(0, 0, 0)
}

// Each brick has a device of its own, which makes the largest commits.
func TestTheLargestVolumeIsCreatedAndDeletedInOneCommitEach(t *testing.T) {
	p := newPool(t, 0)
	_, err := p.store.Update(t.Context(), func(c *store.Change) error {
		dev := c.Devices()[0]
		for n := range maxBricks {
			dev.ID[3], dev.ID[4], dev.Total = byte(n), byte(n>>8), 20*mib
			c.Put(dev)
		}
		return nil
	})
	require.NoError(t, err)
	d := p.daemon(0)
	v := d.POST("", request{Name: "v", Size: maxBricks * 20 * mib, Distribute: maxBricks}).volume(http.StatusCreated)
	require.Len(t, v.Subvols, maxBricks)
	d.DELETE("/v").is(http.StatusNoContent)
	require.False(t, slices.ContainsFunc(p.snapshot().Devices(), func(d state.Device) bool { return d.Claimed > 0 }))
}

func TestARefusalOfThePlannerIsABadRequest(t *testing.T) {
	d := newPool(t, gib).daemon(0)
	require.Contains(t, d.POST("", replica3()).failure(http.StatusBadRequest), "not enough space or peers for volume v")
	stranger := request{Name: "v", Size: gib, LimitZones: []string{"nowhere"}}
	require.Contains(t, d.POST("", stranger).failure(http.StatusBadRequest), `field "limit-zones" has "nowhere"`)
}
