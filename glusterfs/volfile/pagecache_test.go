package volfile

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
)

func TestThePageCacheCheckTakesNoOptionThatWouldMakeItACache(t *testing.T) {
	l := layout(state.Replicate, 1, 3)
	l.Volume.Options = map[string]string{cacheKind + ".md-cache-timeout": "600", cacheKind + "." + emptiesPages: Off}
	text, err := Client(l)
	require.NoError(t, err)
	assert.Contains(t, text, `volume data-page-cache
    type performance/md-cache
    option force-readdirp off
    option global-cache-invalidation off
    option md-cache-timeout 0
    subvolumes data-utime
`)
}

func TestThePageCacheCheckStaysWhenEveryCacheIsOff(t *testing.T) {
	l := layout(state.Replicate, 1, 3)
	l.Volume.Options = Profile(l.Volume)
	for key := range l.Volume.Options {
		l.Volume.Options[key] = Off
	}
	text, err := Client(l)
	require.NoError(t, err)
	assert.Contains(t, text, "subvolumes data-page-cache\n")

	outline, err := OutlineOf(l.Volume)
	require.NoError(t, err)
	assert.Equal(t, Off, outline.Value(Toggle(cacheKind)))
}
