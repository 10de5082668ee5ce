package heal

import (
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

func TestADirectoryKeepsExactlyOneOfItsNames(t *testing.T) {
	x, y, z := state.Name{Base: []byte("x")}, state.Name{Base: []byte("y")}, state.Name{Directory: uuid.New(), Base: []byte("x")}
	for _, c := range []struct {
		names []state.Name
		keeps state.Name
	}{{[]state.Name{x, y, y}, y}, {[]state.Name{z, x, y}, z}, {[]state.Name{x}, x}} {
		for _, name := range c.names {
			require.Equal(t, !sameName(c.keeps)(name), misplaced(name, c.names), "%s of %s", name, c.names)
		}
	}
	require.False(t, misplaced(x, nil), "a file can have many names")
}
