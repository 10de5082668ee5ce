package ecdir

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/glusterfs/bricktest"
)

func TestAnEntryCheckIsNeededUntilAComparisonThatBeganAfterItSucceeds(t *testing.T) {
	note := NeedsEntryCheck(bricktest.New(t).Path)
	require.False(t, note.IsSet())
	require.NoError(t, note.Set())
	require.Error(t, note.Resolve(func() error { return errors.New("they differ") }))
	require.True(t, note.IsSet())
	require.NoError(t, note.Resolve(note.Set))
	require.True(t, note.IsSet())
	require.NoError(t, note.Resolve(func() error {
		require.True(t, note.IsSet())
		return nil
	}))
	require.False(t, note.IsSet())
}
