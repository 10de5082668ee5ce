package volfile

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
)

func TestNoOptionLetsClientsOfAScatteredVolumeMissAFile(t *testing.T) {
	l := layout(state.Replicate, 2, 3)
	l.Volume.Scattered, l.Volume.LayoutFix = true, &state.LayoutFix{}
	l.Volume.Options = map[string]string{dhtKind + ".lookup-optimize": On, dhtKind + ".lookup-unhashed": Off, dhtKind + ".readdir-optimize": On}
	text, err := Client(l)
	require.NoError(t, err)
	require.Contains(t, text, "option lookup-optimize off\n")
	require.Contains(t, text, "option readdir-optimize off\n")
	require.Contains(t, text, "option lookup-unhashed on\n")
}

func TestAJoiningSubvolumeHasBricksThatNoClientHearsOf(t *testing.T) {
	l := layout(state.Replicate, 2, 3)
	l.Volume.Subvols, l.Volume.Expansion = l.Volume.Subvols[:1], &state.Expansion{Subvols: l.Volume.Subvols[1:]}
	_, err := lastBrick(l)
	require.NoError(t, err)
	text, err := Client(l)
	require.NoError(t, err)
	require.NotContains(t, text, "data-client-3")
}
