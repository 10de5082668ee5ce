package transaction

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
)

func TestALockIsLostWithABrickUnlessEnoughOthersHaveIt(t *testing.T) {
	lock := state.Lock{ID: state.LockID{Owner: "one"}, Path: []byte("/db"), Host: "app", PID: 7}
	running := func(locks *state.Locks) state.BrickReport { return state.BrickReport{Online: true, Locks: locks} }
	has, lacks, old := running(&state.Locks{Held: []state.Lock{lock}}), running(&state.Locks{}), running(nil)
	another := running(&state.Locks{Held: []state.Lock{{ID: state.LockID{Owner: "two"}}}})
	healing := has
	healing.HealBacklog = 1
	const lost = `process 7 on app would lose its lock on "/db" in volume data`
	// The first brick is the one to go.
	for name, test := range map[string]struct {
		bricks []state.BrickReport
		want   string
	}{
		"all have it":                  {[]state.BrickReport{has, healing, has}, ""},
		"another has lost it":          {[]state.BrickReport{has, lacks, has}, lost},
		"another has some other lock":  {[]state.BrickReport{has, another, has}, lost},
		"another is down":              {[]state.BrickReport{has, {}, has}, lost},
		"its own has lost it":          {[]state.BrickReport{lacks, has, has}, ""},
		"the others' daemons are old":  {[]state.BrickReport{has, old, old}, ""},
		"the other replica has it":     {[]state.BrickReport{has, has}, ""},
		"the other replica lacks it":   {[]state.BrickReport{has, lacks}, lost},
		"it is the only brick":         {[]state.BrickReport{has}, lost},
		"its own could not list locks": {[]state.BrickReport{running(&state.Locks{Error: "hung"}), has, has}, "did not list them (hung)"},
	} {
		t.Run(name, func(t *testing.T) {
			sv, answers := state.Subvol{Kind: state.Replicate}, Answers{}
			for i, report := range test.bricks {
				id := uuid.UUID{byte(i)}
				sv.Slots = append(sv.Slots, state.Slot{Name: string(rune('a' + i)), BrickRef: state.BrickRef{ID: id, PeerID: id}})
				answers[id] = Answer{Report: state.Report{Bricks: map[uuid.UUID]state.BrickReport{id: report}}}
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
