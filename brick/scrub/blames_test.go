package scrub

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func TestOnlyReplicasKnownToHaveMissedAChangeAreBlamed(t *testing.T) {
	file := uuid.New()
	// One letter a slot, of which the first asks. T took the change, n did not, and ? cannot
	// be asked. s did not and is stopped; S took it and is stopped.
	for _, c := range []struct {
		bricks, missed string
		arbiter        int
	}{
		{bricks: "TT?", missed: "2"},
		{bricks: "TTn", missed: "2"},
		{bricks: "TTT"},
		{bricks: "T??"},
		{bricks: "Tn?"},
		{bricks: "Tnn"},
		{bricks: "T?s", missed: "2"},
		{bricks: "S?n", missed: "2"},
		{bricks: "T?", missed: "1"},
		{bricks: "TT"},
		{bricks: "S?"},
		{bricks: "TT???"},
		{bricks: "TT?Tn", missed: "24"},
		{bricks: "T?T", arbiter: 3, missed: "1"},
		{bricks: "T?s", arbiter: 1, missed: "2"},
		{bricks: "Tss", arbiter: 1},
	} {
		subvol, answers := state.Subvol{Kind: state.Replicate}, map[string]wire.IndexAnswer{}
		for i, letter := range c.bricks {
			name := string(rune('0' + i))
			subvol.Slots = append(subvol.Slots, state.Slot{Name: name, Arbiter: i+1 == c.arbiter})
			answer := wire.IndexAnswer{Running: letter == 'T' || letter == 'n'}
			if letter == 'T' || letter == 'S' {
				answer.Indexed = []uuid.UUID{file}
			}
			if letter != '?' {
				answers[name] = answer
			}
		}
		missed := ""
		for _, slot := range missedChange(file, subvol, "0", answers).Missed {
			missed += slot
		}
		require.Equal(t, c.missed, missed, "%+v", c)
	}
}
