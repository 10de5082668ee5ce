package brick

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bricklayer-storage/bricklayer/brick/fake"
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

func TestAVolumeThatLacksLinkFilesGetsAFixThatChangesLayoutsOnlyForShards(t *testing.T) {
	v := state.Volume{State: state.Started, Subvols: make([]state.Subvol, 2)}
	assert.False(t, layoutDue(v))
	v.Scattered = true
	assert.True(t, layoutDue(v))
	assert.Equal(t, state.WalkLink, lateFix(v).Walk)
	v.Options = map[string]string{"features/shard.shard": "on"}
	assert.Equal(t, state.WalkFix, lateFix(v).Walk)
	v.Linked = true
	assert.False(t, layoutDue(v))
}

func TestNoNameIsLookedUpWhileAHealCouldDestroyAFile(t *testing.T) {
	for bricks, cause := range map[string]string{"uuu": "", "-xu": "", "uuh": "a file has no name", "-xx": "no brick"} {
		if err := lookupsHeld(fake.Reports(state.Disperse, bricks)); cause == "" {
			assert.NoError(t, err, bricks)
		} else {
			assert.ErrorContains(t, err, cause, bricks)
		}
	}
	assert.NoError(t, lookupsHeld(fake.Reports(state.Replicate, "-xx")))
}
