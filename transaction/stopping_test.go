package transaction

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
)

func TestStoppingAPeerHarmsSubvolumesWithTooFewOtherWholeBricks(t *testing.T) {
	up, down := state.BrickReport{Online: true}, state.BrickReport{}
	blaming := func(slot string) state.BrickReport {
		return state.BrickReport{Online: true, HealBacklog: 1, Blames: []string{slot}}
	}
	// The first brick's peer is the one to stop.
	for name, test := range map[string]struct {
		bricks []state.BrickReport
		harm   string
	}{
		"all are whole":              {[]state.BrickReport{up, up, up}, ""},
		"another is down":            {[]state.BrickReport{up, up, down}, "1 of its 3 bricks"},
		"another is unhealed":        {[]state.BrickReport{up, blaming("c"), up}, "1 of its 3 bricks"},
		"its own is unhealed":        {[]state.BrickReport{up, blaming("a"), up}, ""},
		"its own is down already":    {[]state.BrickReport{down, up, down}, ""},
		"a backlog blames no one":    {[]state.BrickReport{up, {Online: true, HealBacklog: 1}, up}, "0 of its 3 bricks"},
		"it has one of two replicas": {[]state.BrickReport{up, up}, "1 of its 2 bricks"},
		"it has the only brick":      {[]state.BrickReport{up}, "0 of its 1 bricks"},
	} {
		t.Run(name, func(t *testing.T) {
			sv, answers := state.Subvol{Name: "set", Kind: state.Replicate}, Answers{}
			for i, report := range test.bricks {
				id := uuid.UUID{byte(i)}
				sv.Slots = append(sv.Slots, state.Slot{Name: string(rune('a' + i)), BrickRef: state.BrickRef{ID: id, PeerID: id}})
				answers[id] = Answer{Report: state.Report{Bricks: map[uuid.UUID]state.BrickReport{id: report}}}
			}
			found := harms([]state.Volume{{Name: "data", Subvols: []state.Subvol{sv}}}, answers, state.Peer{ID: uuid.UUID{0}})
			if test.harm == "" {
				require.Empty(t, found)
				return
			}
			require.Len(t, found, 1)
			require.Contains(t, found[0], "volume data would lose quorum in set: "+test.harm)
		})
	}
}
