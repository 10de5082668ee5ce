package volume

import (
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
)

// redundancy counts a subvolume's working data bricks beyond those that it
// takes to hold the data once. A brick that is still being filled holds none.
func redundancy(sv state.Subvol, group quorum.Group) int {
	working := 0
	for i, slot := range sv.Slots {
		if group.Members[i].Up && !slot.Arbiter && slot.Stage == state.StageHealed {
			working++
		}
	}
	return max(0, working-sv.DataBricks())
}
