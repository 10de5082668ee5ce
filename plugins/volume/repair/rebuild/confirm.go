package rebuild

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
)

// A replaced brick takes writes until it stops or the clients have left it. If a
// survivor fails in that time, a write can depend on the old brick, and a heal
// without it would remove the file or never end. So the survivors are examined
// again once no write can reach the old brick, and before the new one has served.
// Until then the old one is only a brick that was down, and can have its slot back.

// confirm makes the tentative moves final, or takes them back. No write may be
// able to bypass the waiting slots any more.
func (st *step) confirm() Action {
	if moves := reversible(st.SubvolView); len(moves) > 0 {
		// From here on, the step sees the old bricks in their slots.
		var leaving []state.Slot
		st.Slots = slices.Clone(st.Slots)
		for _, m := range moves {
			*slotNamed(st.Slots, m.From.Name) = m.From
			leaving = append(leaving, m.From)
		}
		compared, next := st.examine(leaving)
		if next != nil {
			return *next
		}
		needed, err := needsOldBricks(st.SubvolView, moves, compared)
		if err != nil {
			return wait(err)
		}
		if needed {
			message := fmt.Sprintf("files have come to depend on the replaced brick on %s, so it gets its slot back", st.PeersOf(leaving))
			log := Log{Message: message, Warning: true, Slots: Names(leaving)}
			return commit(log, func(sv *state.Subvol, txn Txn) { takeBack(sv, txn, moves) })
		}
	}
	return commit(Log{}, func(sv *state.Subvol, _ Txn) { *sv = sv.Confirmed() })
}

// reversible lists the tentative moves whose old bricks have not been given up.
func reversible(s SubvolView) []state.Move {
	return slices.DeleteFunc(s.Tentative(), func(m state.Move) bool {
		b, kept := s.Records.Brick(m.From.BrickRef)
		return !kept || s.Records.Orphaned(b)
	})
}

func slotNamed(slots []state.Slot, name string) *state.Slot {
	return &slots[slices.IndexFunc(slots, func(slot state.Slot) bool { return slot.Name == name })]
}

// needsOldBricks reports whether the moves' old bricks must have their slots back,
// or why that cannot be told yet. The subvolume has them in their slots, and was examined.
func needsOldBricks(s SubvolView, moves []state.Move, compared bool) (bool, error) {
	const remedy = "`glustercli volume replace-brick --force` on the old brick goes on without that, and gives up what only it has"
	var leaving []state.Slot
	for _, m := range moves {
		leaving = append(leaving, m.From)
	}
	whole := s.sources(leaving).Rebuildable()
	// A survivor that has gone may never answer, and the old bricks can stand in.
	standIn := !whole && !slices.ContainsFunc(leaving, s.Absent) && slices.ContainsFunc(s.Joined(), s.Absent)
	why := cmp.Or(s.unheard(leaving), unreadHalf(s, leaving))
	if why == "" && !compared {
		why = "their fragments could not be compared"
	}
	switch {
	case why != "" && !standIn:
		return false, Blocked(api.ReasonRepairHeld,
			"the new brick of %s starts once the others are known to hold all its data, and %s; %s", s.Name, why, remedy)
	case !whole && slices.ContainsFunc(moves, func(m state.Move) bool { return m.Generation != s.Records.Pool().Generation }):
		return false, Blocked(api.ReasonSurvivorsIncomplete,
			"the bricks that stay in %s need the old one on %s, which cannot have its slot back since the pool was recovered; %s",
			s.Name, s.PeersOf(leaving), remedy)
	}
	return !whole, nil
}

// unreadHalf says that the leaving one of two replicas has yet to give its last blame,
// or returns "". It is alone in knowing what the other missed.
func unreadHalf(s SubvolView, leaving []state.Slot) string {
	if !s.isPair() {
		return ""
	}
	for _, slot := range leaving {
		peer, report := peerName(s.Records, slot.PeerID), s.Report(slot)
		if s.Condition(slot) == Away {
			return fmt.Sprintf("%s, which has the old brick, is offline", peer)
		}
		// One of two replicas is a quorum, also for a client that no survivor has seen.
		if report.Online {
			return fmt.Sprintf("the old brick on %s has not stopped yet", peer)
		}
		// Storage that is not mounted reports no usage, and no backlog either.
		if !s.Absent(slot) && (s.answer(slot).Err != nil || report.BacklogUnread || report.Usage.Capacity == 0) {
			return fmt.Sprintf("the old brick on %s cannot be examined%s", peer, trouble(report))
		}
	}
	return ""
}

// takeBack gives the moves' old bricks their slots, and drops the new ones.
//
// A rebuild that goes on keeps its id. A client with the volfile of the new
// bricks finds none in those slots, so its writes blame them.
func takeBack(sv *state.Subvol, txn Txn, moves []state.Move) {
	*sv = sv.Confirmed()
	for _, m := range moves {
		slot := slotNamed(sv.Slots, m.From.Name)
		old, _ := txn.Brick(m.From.BrickRef)
		successor, _ := txn.Brick(slot.BrickRef)
		if successor.Explicit {
			m.To = state.Destination{PeerID: successor.PeerID, Path: successor.Path, Allow: successor.Allow}
			txn.Undo(slot.BrickRef)
		}
		txn.Drop(slot.BrickRef)
		*slot, m.Size = m.From, successor.Size
		outgrown := old.Size > 0 && old.Size < successor.Size && successor.Ceiling == 0
		if m.Asked || outgrown {
			sv.Moves = append(sv.Moves, m)
		}
		sv.Rebuild.Former = slices.DeleteFunc(sv.Rebuild.Former, func(f state.Former) bool { return f.ID == m.From.ID })
	}
	if len(sv.At(state.Waiting, state.Filling)) == 0 {
		finishRebuild(sv, txn)
	}
}
