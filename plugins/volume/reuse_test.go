package volume

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
)

func TestFormerReplicasAreTakenOnlyAsTheyWere(t *testing.T) {
	like := state.Subvol{Kind: state.Replicate, Slots: make([]state.Slot, 3)}
	// former is a sound volume of two subvolumes.
	former := func() [][]reused {
		rows := make([][]reused, 2)
		for n := range 6 {
			half := uint32(n/3) << 31
			rows[n/3] = append(rows[n/3], reused{name: fmt.Sprint("brick", n), slot: fmt.Sprint("v-client-", n), Remains: wire.Remains{
				Volume: uuid.UUID{1}, Used: true, Share: &[2]uint32{half, half + math.MaxInt32},
				Files: []wire.SampledFile{{GFID: uuid.UUID{byte(n / 3)}}},
			}})
		}
		return rows
	}
	blame := func(slot string, bricks ...*reused) {
		for _, r := range bricks {
			r.Blames = []string{slot}
		}
	}
	for name, c := range map[string]struct {
		change  func(r [][]reused)
		refusal string
	}{
		"as they were":      {func([][]reused) {}, ""},
		"blamed by all":     {func(r [][]reused) { blame("v-client-2", &r[0][0], &r[0][1]) }, ""},
		"blamed by one":     {func(r [][]reused) { blame("v-client-2", &r[0][0]) }, "nothing shows which"},
		"blamed elsewhere":  {func(r [][]reused) { blame("v-client-5", &r[0][0], &r[0][1]) }, "no brick of that name"},
		"without lists":     {func(r [][]reused) { r[1][0].Unlisted = true }, "granular-entry-heal"},
		"across subvolumes": {func(r [][]reused) { r[0][2], r[1][2] = r[1][2], r[0][2] }, "different subvolumes"},
		"a subvolume short": {func(r [][]reused) { clear(r[1]) }, "more subvolumes"},
		"of two volumes":    {func(r [][]reused) { r[1][0].Volume = uuid.UUID{2} }, "different volumes"},
		"one out of reach":  {func(r [][]reused) { r[1][0] = reused{unread: "offline"} }, "offline"},
		"blamed by one, in the noted order": {func(r [][]reused) {
			blame("v-client-2", &r[0][0])
			r[0][0].Position, r[0][1].Position, r[0][2].Position = 1, 2, 3
		}, ""},
	} {
		rows := former()
		c.change(rows)
		if err := judgeReuse(like, rows); c.refusal == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, c.refusal, name)
		}
	}
}

func TestFragmentsThatProveNoOrderAreTakenOnlyFromThePoolsOwnVolumes(t *testing.T) {
	like := state.Subvol{Kind: state.Disperse, Redundancy: 1, Slots: make([]state.Slot, 3)}
	row := func(taken bool) [][]reused {
		r := reused{Remains: wire.Remains{Used: true, Taken: taken, Files: []wire.SampledFile{{Bricks: 3, Redundancy: 1, Size: 1}}}}
		return [][]reused{{r, r, r}}
	}
	assert.ErrorContains(t, judgeReuse(like, row(false)), "more than one order")
	assert.NoError(t, judgeReuse(like, row(true)))
}

// deleting has every directory carry a volume's id, and that volume deleted as it is read.
type deleting struct {
	*pool
	volume state.Volume
}

func (d deleting) Ask(ctx context.Context, peer uuid.UUID, q wire.Query) (wire.Report, error) {
	if q.Directories == nil {
		return d.pool.Ask(ctx, peer, q)
	}
	_, err := d.store.Update(ctx, func(c *store.Change) error { c.Delete(d.volume); return nil })
	return wire.Report{Remains: map[string]wire.Remains{q.Directories[peer][0]: {Volume: d.volume.ID, Used: true}}}, err
}

func TestBricksOfAVolumeThatIsDeletedDuringTheCreateAreNotTakenUnchecked(t *testing.T) {
	p := newPool(t, gib)
	old := state.Volume{ID: uuid.New(), Name: "old"}
	_, err := p.store.Update(t.Context(), func(c *store.Change) error { c.Put(old); return nil })
	require.NoError(t, err)
	bricks := []api.BrickRequest{{PeerID: peerID(0).String(), Path: "/former/brick"}}
	req := api.VolumeCreateRequest{Name: "new", Force: true, Subvols: []api.SubvolRequest{{Type: "distribute", Bricks: bricks}}}
	answer := p.daemonWith(0, deleting{p, old}).POST("", req).is(http.StatusBadRequest)
	assert.Contains(t, answer.Body.String(), "a brick of volume old")
	assert.Empty(t, p.snapshot().Volumes())
}
