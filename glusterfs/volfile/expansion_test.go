package volfile

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
)

func TestNoOptionLetsClientsOfAScatteredVolumeMissAFile(t *testing.T) {
	l := layout(state.Replicate, 2, 3)
	l.Volume.Scattered, l.Volume.LayoutFix = true, &state.LayoutFix{}
	l.Volume.Options = map[string]string{
		dhtKind + ".lookup-optimize": On, dhtKind + ".lookup-unhashed": Off, dhtKind + ".readdir-optimize": On,
	}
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

func TestClientsStartAnewOnceBetweenTheChangeOfLayoutsAndTheLinkFiles(t *testing.T) {
	top := func(fix *state.LayoutFix, linked bool) string {
		l := layout(state.Replicate, 2, 3)
		l.Volume.Scattered, l.Volume.LayoutFix, l.Volume.Linked = true, fix, linked
		text, err := Client(l)
		require.NoError(t, err)
		name, _, _ := strings.Cut(text[strings.LastIndex(text, "\nvolume ")+1:], "\n")
		return name
	}
	fixing, linking := &state.LayoutFix{Walk: state.WalkFix}, &state.LayoutFix{Walk: state.WalkLink}
	require.NotEqual(t, top(fixing, false), top(linking, false))
	require.NotEqual(t, top(fixing, true), top(linking, true), "in a later expansion")
	require.Equal(t, top(linking, false), top(nil, true))
	require.Equal(t, top(fixing, false), top(nil, false), "a fix of the first format")
}
