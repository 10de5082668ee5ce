package volume

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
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

func TestAVolumeThatLostASubvolumeChangesTheRightOnesAndUsesNoNameAgain(t *testing.T) {
	for gone, kept := range map[int][]string{0: {"1", "2"}, 2: {"0", "1"}} {
		t.Run(fmt.Sprint("without ", gone), func(t *testing.T) {
			p := newPool(t, 8*gib, 8*gib, 8*gib)
			d := p.daemon(0)
			d.POST("", request{Name: "v", Size: 2 * gib, Distribute: 2}).is(http.StatusCreated)
			d.POST("/v/expand", expansion{Distribute: 3}).is(http.StatusOK)
			_, err := p.store.Update(t.Context(), func(c *store.Change) error {
				v, _ := c.Volume("v")
				transaction.DropBrick(c, v.Subvols[gone].Slots[0].BrickRef)
				v.Subvols, v.Capacity = slices.Delete(slices.Clone(v.Subvols), gone, gone+1), v.Capacity-gib
				c.Put(v)
				return nil
			})
			require.NoError(t, err)

			d.POST("/v/expand", expansion{Distribute: 3}).is(http.StatusOK)
			before := d.POST("/v/expand", expansion{Replica: 2}).volume(http.StatusOK)
			old := before.Subvols[1].Bricks[0]
			replacement := api.ReplaceBrickRequest{SrcPeerID: old.PeerID.String(), SrcBrickPath: old.Path}
			after := d.POST("/v/replacebrick", replacement).volume(http.StatusOK)
			require.NotEqual(t, old.ID, after.Subvols[1].Bricks[0].ID)
			after.Subvols[1].Bricks[0] = old
			require.Equal(t, before.Subvols, after.Subvols)

			v, _ := p.snapshot().Volume("v")
			var names [][]string
			for _, sv := range v.Subvols {
				names = append(names, []string{sv.Name, sv.Slots[0].Name, sv.Slots[1].Name})
			}
			require.Equal(t, [][]string{
				{"v-replicate-" + kept[0], "v-client-" + kept[0], "v-client-4"},
				{"v-replicate-" + kept[1], "v-client-" + kept[1], "v-client-5"},
				{"v-replicate-3", "v-client-3", "v-client-6"},
			}, names)
		})
	}
}

func TestAVolumeKeepsNoCountersUntilThePoolsFormatAllowsThem(t *testing.T) {
	p := newPool(t, 8*gib, 8*gib, 8*gib)
	_, err := p.store.Update(t.Context(), func(c *store.Change) error {
		record := c.Pool()
		record.Format = state.FirstFormat
		c.Put(record)
		return nil
	})
	require.NoError(t, err)
	d := p.daemon(0)
	d.POST("", request{Name: "v", Size: gib}).is(http.StatusCreated)
	d.POST("/v/expand", expansion{Distribute: 2}).is(http.StatusOK)
	d.POST("/v/expand", expansion{Replica: 2}).is(http.StatusOK)
	v, _ := p.snapshot().Volume("v")
	require.Equal(t, []any{state.SubvolID(0), 0, "v-client-3"}, []any{v.NextSubvol, v.NextSlot, v.Subvols[1].Slots[1].Name})
}
