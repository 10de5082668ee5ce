package ecdir

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/glusterfs/bricktest"
)

func TestADoubtStandsUntilAComparisonThatBeganAfterItSucceeds(t *testing.T) {
	doubt := NeedsEntryCheck(bricktest.New(t).Path)
	require.False(t, doubt.Stands())
	require.NoError(t, doubt.Raise())
	require.Error(t, doubt.Resolve(func() error { return errors.New("they differ") }))
	require.True(t, doubt.Stands())
	require.NoError(t, doubt.Resolve(doubt.Raise))
	require.True(t, doubt.Stands())
	require.NoError(t, doubt.Resolve(func() error {
		require.True(t, doubt.Stands())
		return nil
	}))
	require.False(t, doubt.Stands())
}
