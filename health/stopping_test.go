package health

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

func TestStoppingAPeerHarmsSubvolumesWithTooFewOtherWholeBricks(t *testing.T) {
	up, down := wire.BrickReport{Online: true}, wire.BrickReport{}
	blaming := func(slot string) wire.BrickReport {
		return wire.BrickReport{Online: true, HealBacklog: 1, Blames: []string{slot}}
	}
	// The first brick's peer is the one to stop.
	for name, test := range map[string]struct {
		bricks []wire.BrickReport
		harm   string
	}{
		"all are whole":              {[]wire.BrickReport{up, up, up}, ""},
		"another is down":            {[]wire.BrickReport{up, up, down}, "1 of its 3 bricks"},
		"another is unhealed":        {[]wire.BrickReport{up, blaming("c"), up}, "1 of its 3 bricks"},
		"its own is unhealed":        {[]wire.BrickReport{up, blaming("a"), up}, ""},
		"its own is down already":    {[]wire.BrickReport{down, up, down}, ""},
		"a backlog blames no one":    {[]wire.BrickReport{up, {Online: true, HealBacklog: 1}, up}, "0 of its 3 bricks"},
		"it has one of two replicas": {[]wire.BrickReport{up, up}, "1 of its 2 bricks"},
		"it has the only brick":      {[]wire.BrickReport{up}, "0 of its 1 bricks"},
	} {
		t.Run(name, func(t *testing.T) {
			sv, answers := state.Subvol{Name: "set", Kind: state.Replicate}, transaction.Answers{}
			for i, report := range test.bricks {
				id := uuid.UUID{byte(i)}
				sv.Slots = append(sv.Slots, state.Slot{Name: string(rune('a' + i)), BrickRef: state.BrickRef{ID: id, PeerID: id}})
				answers[id] = transaction.Answer{Report: wire.Report{Bricks: map[uuid.UUID]wire.BrickReport{id: report}}}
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
