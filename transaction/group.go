package transaction

import (
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// Group presents a subvolume to the health engine, with the slots' names as
// member ids. up says which bricks count as up. A brick is behind if another
// blames it, or if a backlog was reported whose blame was not asked for.
func Group(sv state.Subvol, answers Answers, up func(wire.BrickReport) bool) quorum.Group {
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
		counts := err == nil && up(report) && slot.MayServe()
		group.Members = append(group.Members, quorum.Member{
			ID:      slot.Name,
			Up:      counts,
			Joining: !counts && sv.Rebuild.Widening && slot.Stage != state.StageHealed,
			Behind:  slot.Stage != state.StageHealed || unattributed || slices.Contains(blamed, slot.Name) || Rejoining(sv, slot, answers),
		})
	}
	return group
}

// Serving counts a brick as up while its process serves clients.
func Serving(r wire.BrickReport) bool { return r.Online }

// Stored counts a brick as up if its storage exists.
func Stored(r wire.BrickReport) bool { return r.Provisioned && !r.StorageLost }

// Quorate reports whether every subvolume has its quorum of bricks up.
func Quorate(v state.Volume, answers Answers, up func(wire.BrickReport) bool) bool {
	return !slices.ContainsFunc(v.Subvols, func(sv state.Subvol) bool { return !Group(sv, answers, up).Quorate() })
}

// Suppose returns the answers that the owners of bricks would give if each
// brick were as report says.
func Suppose(bricks []state.Brick, report func(state.Brick) (wire.BrickReport, error)) Answers {
	answers := Answers{}
	for _, b := range bricks {
		answer, ok := answers[b.PeerID]
		if !ok {
			answer.Bricks = map[uuid.UUID]wire.BrickReport{}
		}
		answer.Bricks[b.ID], answer.Err = report(b)
		answers[b.PeerID] = answer
	}
	return answers
}
