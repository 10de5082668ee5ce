package rebuild

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

const (
	// versionRounds bounds the comparisons of fragments, and versionPause spaces them.
	versionRounds = 5
	versionPause  = 200 * time.Millisecond
	// maxDisputed bounds the files whose fragments are compared a second time.
	maxDisputed = 10_000
)

// Examine returns the view's subvolume with what it takes to tell whether the
// other slots hold all the data of the leaving ones. Until the view has that, it
// returns the action that gets more, as Next does.
func Examine(v View, leaving []state.Slot, now time.Time) (SubvolView, *Action) {
	st := &step{SubvolView: v.Seen, rounds: v.Rounds, now: now}
	_, next := st.examine(leaving)
	return st.SubvolView, next
}

// examine reports false if fragments had to be compared and could not be.
func (st *step) examine(leaving []state.Slot) (heard bool, next *Action) {
	if next := st.look(wire.Query{Blame: true, Usage: true}); next != nil {
		return false, next
	}
	if st.Kind != state.Disperse {
		return true, nil
	}
	st.Complete, heard, next = st.fragmentsAgree(st.survivors(leaving), st.DataBricks())
	return heard, next
}

// fragmentsAgree reports whether, of each file in the slots' backlogs, need of
// them have whole fragments of one version. A file that is being written agrees
// between writes, so those in dispute are read again a few times. heard is false
// if a brick did not say.
func (st *step) fragmentsAgree(slots []state.Slot, need int) (agree, heard bool, _ *Action) {
	probe := wire.Probe{Versions: true}
	for range versionRounds {
		round, next := st.askBricks(wire.Query{Probe: probe})
		if next != nil {
			return false, false, next
		}
		var versions []map[uuid.UUID]string
		for _, slot := range slots {
			found := round.Answers[slot.PeerID].Bricks[slot.ID].Findings
			if !found.Done {
				return false, false, nil
			}
			versions = append(versions, found.Versions)
		}
		probe.Files = disputed(versions, need)
		if len(probe.Files) == 0 || len(probe.Files) > maxDisputed {
			return len(probe.Files) == 0, true, nil
		}
		if until := round.Ended.Add(versionPause); st.now.Before(until) {
			return false, false, &Action{Verb: Wait, Until: until}
		}
	}
	return false, true, nil
}

// disputed lists the files of which fewer than need bricks gave one version.
func disputed(versions []map[uuid.UUID]string, need int) []uuid.UUID {
	byFile := map[uuid.UUID][]string{}
	for _, brick := range versions {
		for file, version := range brick {
			byFile[file] = append(byFile[file], version)
		}
	}
	var files []uuid.UUID
	for file, given := range byFile {
		whole := slices.DeleteFunc(given, func(version string) bool { return version == wire.ShortFragment })
		if _, agreed := quorum.Agreed(whole, need); !agreed {
			files = append(files, file)
		}
	}
	return files
}
