package health

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

func TestALockIsLostWithABrickUnlessEnoughOthersHaveIt(t *testing.T) {
	lock := wire.Lock{ID: wire.LockID{Owner: "one"}, Path: []byte("/db"), Host: "app", PID: 7}
	running := func(locks *wire.Locks) wire.BrickReport { return wire.BrickReport{Online: true, Locks: locks} }
	has, lacks, old := running(&wire.Locks{Held: []wire.Lock{lock}}), running(&wire.Locks{}), running(nil)
	another := running(&wire.Locks{Held: []wire.Lock{{ID: wire.LockID{Owner: "two"}}}})
	healing := has
	healing.HealBacklog = 1
	const lost = `process 7 on app would lose its lock on "/db" in volume data`
	// The first brick is the one to go.
	for name, test := range map[string]struct {
		bricks []wire.BrickReport
		want   string
	}{
		"all have it":                  {[]wire.BrickReport{has, healing, has}, ""},
		"another has lost it":          {[]wire.BrickReport{has, lacks, has}, lost},
		"another has some other lock":  {[]wire.BrickReport{has, another, has}, lost},
		"another is down":              {[]wire.BrickReport{has, {}, has}, lost},
		"its own has lost it":          {[]wire.BrickReport{lacks, has, has}, ""},
		"the others' daemons are old":  {[]wire.BrickReport{has, old, old}, ""},
		"the other replica has it":     {[]wire.BrickReport{has, has}, ""},
		"the other replica lacks it":   {[]wire.BrickReport{has, lacks}, lost},
		"it is the only brick":         {[]wire.BrickReport{has}, lost},
		"its own could not list locks": {[]wire.BrickReport{running(&wire.Locks{Error: "hung"}), has, has}, "did not list them (hung)"},
	} {
		t.Run(name, func(t *testing.T) {
			sv, answers := state.Subvol{Kind: state.Replicate}, transaction.Answers{}
			for i, report := range test.bricks {
				id := uuid.UUID{byte(i)}
				sv.Slots = append(sv.Slots, state.Slot{Name: string(rune('a' + i)), BrickRef: state.BrickRef{ID: id, PeerID: id}})
				answers[id] = transaction.Answer{Report: wire.Report{Bricks: map[uuid.UUID]wire.BrickReport{id: report}}}
			}
			found := lostLocks([]state.Volume{{Name: "data", Subvols: []state.Subvol{sv}}}, answers, sv.Slots[:1])
			if test.want == "" {
				require.Empty(t, found)
				return
			}
			require.Len(t, found, 1)
			require.Contains(t, found[0], test.want)
		})
	}
}
