package afr

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func TestADirectoryIsMergedIfItIsDirtyOrEveryBrickIsBlamed(t *testing.T) {
	m := Merge{Slots: []string{"a", "b", "c"}}
	blames := func(slots ...string) wire.EntryChanges { return wire.EntryChanges{Blames: slots} }
	require.False(t, m.merged([]wire.EntryChanges{blames("c"), blames("c"), {}}))
	require.False(t, m.merged([]wire.EntryChanges{blames("b", "c"), blames("c"), blames("b")}))
	require.False(t, m.merged([]wire.EntryChanges{blames("c"), blames("c")}))
	require.True(t, m.merged([]wire.EntryChanges{blames("b"), blames("a")}))
	require.True(t, m.merged([]wire.EntryChanges{blames("b"), blames("c"), blames("a")}))
	require.True(t, m.merged([]wire.EntryChanges{blames("c"), blames("c"), {Dirty: true}}))
}
