package heal

import (
	"testing"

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
