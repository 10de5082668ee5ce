package transaction

import (
	"slices"

	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
)

// Group presents a subvolume to the health engine, with the slots' names as
// member ids. up says which bricks count as up. A brick is behind if another
// blames it, or if a backlog was reported whose blame was not asked for.
func Group(sv state.Subvol, answers Answers, up func(state.BrickReport) bool) quorum.Group {
	var blamed []string
	unattributed := false
	for _, slot := range sv.Slots {
		report, _ := answers.Brick(slot.BrickRef)
		blamed = append(blamed, report.Blames...)
		unattributed = unattributed || (report.HealBacklog > 0 && len(report.Blames) == 0)
	}
	group := quorum.Group{Rule: quorum.Rule{AtLeast: sv.DataBricks()}}
	for _, slot := range sv.Slots {
		report, err := answers.Brick(slot.BrickRef)
		group.Members = append(group.Members, quorum.Member{
			ID:     slot.Name,
			Up:     err == nil && up(report),
			Behind: unattributed || slices.Contains(blamed, slot.Name),
		})
	}
	return group
}

// Serving counts a brick as up while its process serves clients.
func Serving(r state.BrickReport) bool { return r.Online }
