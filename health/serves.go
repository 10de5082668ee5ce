package health

import (
	"slices"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// Serves reports whether the bricks that answered are enough for a subvolume's
// clients: a quorum of them runs, and is not known to lack data. A backlog that
// blames nobody does not count against them, since every write under way is in it.
func Serves(sv state.Subvol, answers transaction.Answers) bool {
	var blamed []string
	for _, slot := range sv.Slots {
		report, _ := answers.Brick(slot.BrickRef)
		blamed = append(blamed, report.Blames...)
	}
	group := transaction.Group(sv, answers, transaction.Serving)
	for i, slot := range sv.Slots {
		group.Members[i].Behind = slot.Stage != state.StageHealed || slices.Contains(blamed, slot.Name) ||
			transaction.Rejoining(sv, slot, answers)
	}
	return group.WholeWithout() >= group.Needed()
}
