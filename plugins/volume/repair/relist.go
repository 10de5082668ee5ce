package repair

import (
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
)

// A file can blame a new replica and be in no backlog, and is then never copied;
// heal.Relist says how. The whole bricks look for such files while the new one
// fills. A client that could cause more of them makes that brick stale, and its
// successor's rebuild has an id of its own.

// relistID is the Probe.Relist of a subvolume whose new bricks are filling.
func relistID(sv state.Subvol) uuid.UUID {
	if sv.Kind != state.Replicate {
		return uuid.Nil
	}
	return sv.Rebuild.ID
}

// relisted reports whether the backlogs are known to have all that the filling bricks lack.
func (s subvolView) relisted() bool {
	sv := s.subvol()
	return relistID(sv) == uuid.Nil || !slices.ContainsFunc(sv.At(state.StageHealed), func(slot state.Slot) bool {
		report, _ := s.answers.Brick(slot.BrickRef)
		return !report.Findings.Relisted
	})
}
