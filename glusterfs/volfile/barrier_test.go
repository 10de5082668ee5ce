package volfile

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/state"
)

func TestRaisingTheBarrierNeedsNoNewGraph(t *testing.T) {
	text, err := Client(layout(state.Replicate, 1, 3))
	require.NoError(t, err)
	raised := RaiseBarrier(text)
	assert.NotContains(t, text, "option barrier on\n")
	assert.Contains(t, raised, "option barrier on\n")
	assert.Equal(t, Wiring(text), Wiring(raised))
}
