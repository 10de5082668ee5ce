package brick

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bricklayer-storage/bricklayer/state"
)

func TestOnlyTheFirstSubvolumeIsSeededAndOnlyUntilLayoutsChange(t *testing.T) {
	first, second := state.Subvol{Name: "first"}, state.Subvol{Name: "second"}
	joining := state.Volume{Subvols: []state.Subvol{first}, Expansion: &state.Expansion{Subvols: []state.Subvol{second}}}
	assert.True(t, takesAllNames(joining, first))
	assert.False(t, takesAllNames(joining, second))

	for fix, want := range map[*state.LayoutFix]bool{{}: true, {Walk: state.WalkFix}: false, nil: false} {
		v := state.Volume{Subvols: []state.Subvol{first, second}, LayoutFix: fix}
		assert.Equal(t, want, takesAllNames(v, first), "%+v", fix)
		assert.False(t, takesAllNames(v, second), "%+v", fix)
	}
}
