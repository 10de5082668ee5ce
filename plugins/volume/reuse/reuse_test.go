package reuse

import (
	"fmt"
	"math"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func TestFormerReplicasAreTakenOnlyAsTheyWere(t *testing.T) {
	like := state.Subvol{Kind: state.Replicate, Slots: make([]state.Slot, 3)}
	// former is a sound volume of two subvolumes.
	former := func() [][]Directory {
		rows := make([][]Directory, 2)
		for n := range 6 {
			half := uint32(n/3) << 31
			rows[n/3] = append(rows[n/3], Directory{Name: fmt.Sprint("brick", n), Slot: fmt.Sprint("v-client-", n), OldBrick: wire.OldBrick{
				Volume: uuid.UUID{1}, Used: true, Share: &[2]uint32{half, half + math.MaxInt32},
				Files: []wire.SampledFile{{GFID: uuid.UUID{byte(n / 3)}}},
			}})
		}
		return rows
	}
	blame := func(slot string, bricks ...*Directory) {
		for _, r := range bricks {
			r.Blames = []string{slot}
		}
	}
	for name, c := range map[string]struct {
		change  func(r [][]Directory)
		refusal string
	}{
		"as they were":      {func([][]Directory) {}, ""},
		"blamed by all":     {func(r [][]Directory) { blame("v-client-2", &r[0][0], &r[0][1]) }, ""},
		"blamed by one":     {func(r [][]Directory) { blame("v-client-2", &r[0][0]) }, "nothing shows which"},
		"blamed elsewhere":  {func(r [][]Directory) { blame("v-client-5", &r[0][0], &r[0][1]) }, "no brick of that name"},
		"without lists":     {func(r [][]Directory) { r[1][0].Unlisted = true }, "granular-entry-heal"},
		"across subvolumes": {func(r [][]Directory) { r[0][2], r[1][2] = r[1][2], r[0][2] }, "different subvolumes"},
		"a subvolume short": {func(r [][]Directory) { clear(r[1]) }, "more subvolumes"},
		"of two volumes":    {func(r [][]Directory) { r[1][0].Volume = uuid.UUID{2} }, "different volumes"},
		"one out of reach":  {func(r [][]Directory) { r[1][0] = Directory{Unread: "offline"} }, "offline"},
		"blamed by one, in the noted order": {func(r [][]Directory) {
			blame("v-client-2", &r[0][0])
			r[0][0].Position, r[0][1].Position, r[0][2].Position = 1, 2, 3
		}, ""},
	} {
		rows := former()
		c.change(rows)
		if err := Judge(like, rows); c.refusal == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, c.refusal, name)
		}
	}
}

func TestFragmentsThatProveNoOrderAreTakenOnlyFromThePoolsOwnVolumes(t *testing.T) {
	like := state.Subvol{Kind: state.Disperse, Redundancy: 1, Slots: make([]state.Slot, 3)}
	row := func(taken bool) [][]Directory {
		r := Directory{OldBrick: wire.OldBrick{Used: true, Taken: taken, Files: []wire.SampledFile{{Bricks: 3, Redundancy: 1, Size: 1}}}}
		return [][]Directory{{r, r, r}}
	}
	assert.ErrorContains(t, Judge(like, row(false)), "more than one order")
	assert.NoError(t, Judge(like, row(true)))
}
