package fake

import (
	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// TwoBricks returns a started volume whose first brick is on self.
func TwoBricks(self uuid.UUID) (v state.Volume, mine, theirs state.Brick) {
	v = state.Volume{ID: uuid.New(), Name: "data", State: state.Started}
	mine = state.Brick{BrickRef: state.BrickRef{ID: uuid.New(), PeerID: self}, VolumeID: v.ID, VolumeName: v.Name}
	theirs = mine
	theirs.BrickRef = state.BrickRef{ID: uuid.New(), PeerID: uuid.New()}
	v.Subvols = []state.Subvol{{Kind: state.Replicate, Slots: []state.Slot{{BrickRef: mine.BrickRef}, {BrickRef: theirs.BrickRef}}}}
	return v, mine, theirs
}

// Reports is one subvolume with a brick on each of the peers 1, 2 and so on. A letter
// says how each fares: u is up, d down, n new, w has writes under way, b blames the
// last, l has a lock, e fails to list its locks, o has a daemon too old to list them,
// h has a hold on heals, x cannot be read, and - has a daemon that does not answer.
func Reports(kind state.SubvolKind, bricks string) (state.Volume, transaction.Answers) {
	sv, answers := state.Subvol{Kind: kind}, transaction.Answers{}
	if kind == state.Disperse {
		sv.Redundancy = 1
	}
	for i, letter := range bricks {
		id := uuid.UUID{byte(i + 1)}
		slot := state.Slot{Name: string(rune('a' + i)), BrickRef: state.BrickRef{ID: id, PeerID: id}}
		report, answer := wire.BrickReport{Online: letter != 'd', Locks: &wire.Locks{}}, transaction.Answer{}
		switch letter {
		case 'n':
			slot.Stage = state.Filling
		case 'w':
			report.HealBacklog = 1
		case 'b':
			report.HealBacklog, report.Blames = 1, []string{string(rune('a' + len(bricks) - 1))}
		case 'l':
			report.Locks.Held = []wire.Lock{{}}
		case 'e':
			report.Locks.Error = "no answer"
		case 'o':
			report.Locks = nil
		case 'h':
			report.HealHold = "a file has no name"
		case 'x':
			report.BacklogUnread = true
		case '-':
			answer.Err = transaction.ErrOffline
		}
		answer.Bricks = map[uuid.UUID]wire.BrickReport{id: report}
		sv.Slots, answers[id] = append(sv.Slots, slot), answer
	}
	return state.Volume{Subvols: []state.Subvol{sv}}, answers
}
