package status

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/glusterfs/brickport"
)

func TestNotesGoWhenTheTableForgetsTheirBrick(t *testing.T) {
	table := NewTable(brickport.Range{})
	notes, gone, kept := NewNotes[int](table), uuid.New(), uuid.New()
	notes.Set(gone, 1)
	notes.Set(kept, 2)
	table.Forget(gone)
	require.Zero(t, notes.Get(gone))
	require.Equal(t, 2, notes.Get(kept))
}
