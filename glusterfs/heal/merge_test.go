package heal

import (
	"slices"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
)

func TestADirectoryIsMergedIfItIsDirtyOrEveryBrickIsBlamed(t *testing.T) {
	m := Merge{Slots: []string{"a", "b", "c"}, Quorum: 2}
	blames := func(slots ...string) state.EntryChanges { return state.EntryChanges{Blames: slots} }
	require.False(t, m.merged([]state.EntryChanges{blames("c"), blames("c"), {}}))
	require.False(t, m.merged([]state.EntryChanges{blames("b", "c"), blames("c"), blames("b")}))
	require.False(t, m.merged([]state.EntryChanges{blames("c"), blames("c")}))
	require.True(t, m.merged([]state.EntryChanges{blames("b"), blames("a")}))
	require.True(t, m.merged([]state.EntryChanges{blames("b"), blames("c"), blames("a")}))
	require.True(t, m.merged([]state.EntryChanges{blames("c"), blames("c"), {Dirty: true}}))
}

func TestANameIsStaleOnlyIfAQuorumNotedAChangeAndAgreesOnItsOutcome(t *testing.T) {
	old, other, none := uuid.New(), uuid.New(), uuid.Nil
	for what, c := range map[string]struct {
		name  notedName
		stale bool
	}{
		"removed":                        {notedName{noted: []bool{false, true, true}, ids: []uuid.UUID{old, none, none}}, true},
		"replaced":                       {notedName{noted: []bool{true, true, true}, ids: []uuid.UUID{old, other, other}}, true},
		"missed by one, lost by another": {notedName{noted: []bool{true, true, false}, ids: []uuid.UUID{old, none, none}}, false},
		"no agreement":                   {notedName{noted: []bool{true, true, true}, ids: []uuid.UUID{old, other, none}}, false},
		"missed by another":              {notedName{noted: []bool{true, true, true}, ids: []uuid.UUID{old, old, none}}, false},
	} {
		require.Equal(t, c.stale, c.name.overruled(0, 2), what)
	}
}

// Each brick has one of three names for a directory or none, and has noted any of them.
func TestADirectoryThatAQuorumHasAlwaysKeepsOneName(t *testing.T) {
	parent, dir := uuid.New(), uuid.New()
	for _, bricks := range []int{2, 3} {
		m := Merge{Slots: make([]string, bricks), Quorum: 2}
		m.Subvol.Slots = make([]state.Slot, bricks)
		for code := range 1 << (5 * bricks) {
			var disputed []notedName
			var names []state.Name
			for base := range 3 {
				n := notedName{Name: state.Name{Directory: parent, Base: []byte{byte(base)}}, ids: make([]uuid.UUID, bricks)}
				for place := range bricks {
					bits := code >> (5 * place)
					if n.noted = append(n.noted, bits>>(2+base)&1 == 1); bits&3 == base {
						n.ids[place], names = dir, append(names, n.Name)
					}
				}
				disputed = append(disputed, n)
			}
			stale := m.judge(disputed, map[uuid.UUID][]state.Name{dir: names})
			kept := map[string]bool{}
			for _, n := range disputed {
				for place, id := range n.ids {
					if _, parked := stale[staleKey{place, string(n.Base)}]; id == dir && !parked {
						kept[string(n.Base)] = true
					}
				}
			}
			switch {
			case bricks == 2:
				require.Empty(t, stale, "either of two replicas may be the one that is right: %v", disputed)
			case len(names) == bricks && !slices.ContainsFunc(disputed, func(n notedName) bool { return slices.Contains(n.noted, true) }):
				require.Len(t, kept, 1, "%v", disputed)
			case len(names) >= m.Quorum:
				require.NotEmpty(t, kept, "%v", disputed)
			}
		}
	}
}
