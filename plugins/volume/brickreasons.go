package volume

import (
	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// brickReasons says why each brick that health counts as down or behind is so.
func brickReasons(snap *store.Snapshot, v state.Volume, answers transaction.Answers) map[uuid.UUID]api.HealthCode {
	up := transaction.Stored
	if v.State == state.Started {
		up = transaction.Serving
	}
	codes := map[uuid.UUID]api.HealthCode{}
	for _, sv := range v.Subvols {
		for i, member := range transaction.Group(sv, answers, up).Members {
			switch slot := sv.Slots[i]; {
			case !member.Up:
				codes[slot.ID] = whyDown(snap, sv, slot, answers).Code
			case slot.Stage != state.StageHealed:
				codes[slot.ID] = api.ReasonBrickRebuilding
			case transaction.Rejoining(sv, slot, answers):
				codes[slot.ID] = api.ReasonBrickRejoining
			case member.Behind:
				codes[slot.ID] = api.ReasonHealPending
			}
		}
	}
	return codes
}
