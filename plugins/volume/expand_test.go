package volume

import (
	"context"
	"math"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
)

type expansion = api.VolumeExpandRequest

func reasonCodes(v api.Volume) (found []api.HealthCode) {
	for _, r := range v.Health.Reasons {
		found = append(found, r.Code)
	}
	return found
}

func TestManySmallGrowthsClaimWhatOneCreateWould(t *testing.T) {
	for name, req := range map[string]request{
		"replica":  {Replica: 3},
		"arbiter":  {Replica: 2, Arbiter: 1, AverageFileSize: 16 << 10},
		"disperse": {Disperse: 3, Distribute: 2},
	} {
		t.Run(name, func(t *testing.T) {
			d := newPool(t, 8*gib, 8*gib, 8*gib).daemon(0)
			req.Name, req.Size = "v", 300*mib+1
			d.POST("", req).is(http.StatusCreated)
			var grown api.Volume
			for range 7 {
				req.Size += 50*mib + 4097
				grown = d.POST("/v/expand", expansion{Size: 50*mib + 4097}).volume(http.StatusOK)
			}
			req.Name = "fresh"
			fresh := d.POST("?dry-run=true", req).volume(http.StatusOK)
			require.Equal(t, fresh.Capacity, grown.Capacity)
			for i, sv := range fresh.Subvols {
				for j, b := range sv.Bricks {
					assert.Equal(t, b.Claim, grown.Subvols[i].Bricks[j].Claim, "brick %d of subvolume %d", j, i)
				}
			}
		})
	}
}

func TestARefusedExpansionChangesNothing(t *testing.T) {
	p := newPool(t, 2*gib, 2*gib, gib+mib)
	d := p.daemon(0)
	d.POST("", replica3()).is(http.StatusCreated)
	d.POST("/other/expand", expansion{Size: mib}).is(http.StatusNotFound)
	p.set(off, 1)
	for want, req := range map[string]expansion{
		"asks for nothing":    {},
		`"distribute": 2`:     {Size: 2 * mib},
		"cannot shrink":       {Capacity: gib - 1},
		"either":              {Size: 1, Capacity: 2 * gib},
		"beyond any":          {Size: math.MaxUint64},
		"more than loop can":  {Size: 1 << 60},
		"cannot be negative":  {Distribute: -1},
		"at most 1024":        {Distribute: 400},
		"cannot be lowered":   {Replica: 2},
		"not enough space or": {Distribute: 2},
		"the smallest is":     {Distribute: 2, Size: mib},
		"multiple":            {Bricks: bricksAt("/x", 0, 1)},
		"unknown key":         {Size: mib, Flags: map[string]bool{"reuse": true}},
		"may defer no brick":  {Size: mib, AllowDegraded: new(false)},
	} {
		assert.Contains(t, d.POST("/v/expand", req).failure(http.StatusBadRequest), want)
	}
	p.requireClaims(gib, gib, gib)
	require.EqualValues(t, gib, d.GET("/v").volume(http.StatusOK).Capacity)
}

func TestANewTotalOrCountIsSafeToRepeat(t *testing.T) {
	p := newPool(t, 8*gib, 8*gib, 8*gib)
	d := p.daemon(0)
	d.POST("", replica3()).is(http.StatusCreated)
	p.set(off, 2)
	for _, req := range []expansion{{Capacity: 2 * gib}, {Distribute: 2}, {Distribute: 3, Capacity: 5 * gib}} {
		require.Equal(t, d.POST("/v/expand", req).volume(http.StatusOK), d.POST("/v/expand", req).volume(http.StatusOK))
	}
	p.requireClaims(5*gib, 5*gib, 5*gib)
	v, _ := p.snapshot().Volume("v")
	require.Equal(t, "v-replicate-2", v.Subvols[2].Name)
	require.Equal(t, "v-client-8", v.Subvols[2].Slots[2].Name)
	require.Nil(t, v.LayoutFix, "a volume that never started has no directories")
}

func TestSubvolumesWithoutTheirQuorumAreUndone(t *testing.T) {
	p := newPool(t, 2*gib, 2*gib, 2*gib)
	d := p.daemon(0)
	d.POST("", replica3()).is(http.StatusCreated)
	p.set(failing, 1, 2)
	require.Contains(t, d.POST("/v/expand", expansion{Distribute: 2}).failure(http.StatusServiceUnavailable), "disk on fire")
	p.requireClaims(gib, gib, gib)
	require.Len(t, d.GET("/v").volume(http.StatusOK).Subvols, 1)
}

func TestAnotherDaemonFinishesTheExpansionOfOneThatDied(t *testing.T) {
	p := newPool(t, 4*gib, 4*gib, 4*gib)
	d := p.daemon(1)
	d.POST("", replica3()).is(http.StatusCreated)
	d.POST("/v/start", nil).is(http.StatusOK)
	d.POST("/v/stop", nil).is(http.StatusOK)

	ctx, die := context.WithCancel(t.Context())
	defer die()
	answer := p.daemonWith(0, &interrupted{pool: p, step: die}).send(ctx, http.MethodPost, "/v/expand", expansion{Distribute: 2, Size: gib})
	require.Contains(t, answer.failure(http.StatusInternalServerError), `"capacity": 2147483648`)
	require.Len(t, d.GET("/v").volume(http.StatusOK).Subvols, 1)

	p.set(off, 0)
	d.run()
	v := d.POST("/v/expand", expansion{Distribute: 2, Capacity: 2 * gib}).volume(http.StatusOK)
	require.Len(t, v.Subvols, 2)
	require.Contains(t, reasonCodes(v), api.ReasonLayoutPending)
	p.requireClaims(2*gib, 2*gib, 2*gib)
}
