package transaction

import (
	"slices"
	"time"

	"github.com/bricklayer-storage/bricklayer/state"
)

const (
	// reconnectTime is how long a mount can take to find a brick that has
	// started. It tries every three seconds, and a try can take a moment.
	reconnectTime = 5 * time.Second
	// startSpread is how far apart the bricks of one volume start may be.
	startSpread = 3 * time.Second
)

// Rejoining reports whether a brick has just started beside bricks that were
// already serving. Their mounts may not have found it yet. If another brick
// were stopped now, those mounts would lose quorum although the bricks had it.
func Rejoining(sv state.Subvol, slot state.Slot, answers Answers) bool {
	own, _ := answers.Brick(slot.BrickRef)
	return own.Online && own.Uptime < reconnectTime && slices.ContainsFunc(sv.Slots, func(other state.Slot) bool {
		report, _ := answers.Brick(other.BrickRef)
		return report.Uptime > own.Uptime+startSpread
	})
}
