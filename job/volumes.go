package job

import (
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// OnVolumes is the part that all kinds share whose subjects are volumes.
type OnVolumes struct{}

// Changed names the volume, and the one whose name it has taken.
func (OnVolumes) Changed(before, _ *store.Snapshot, record any) []Subject {
	v, ok := record.(state.Volume)
	if !ok {
		return nil
	}
	subjects := []Subject{{ID: v.ID, Target: v.Name}}
	if old, found := before.Volume(v.Name); found && old.ID != v.ID {
		subjects = append(subjects, Subject{ID: old.ID, Target: old.Name})
	}
	return subjects
}

// Subjects lists every volume.
func (OnVolumes) Subjects(snap *store.Snapshot) []Subject {
	var subjects []Subject
	for v := range snap.VolumesAfter("") {
		subjects = append(subjects, Subject{ID: v.ID, Target: v.Name})
	}
	return subjects
}

// Outcome fails the work of a volume that has gone.
func (o OnVolumes) Outcome(_, after *store.Snapshot, s Subject) state.JobOutcome {
	if _, ok := o.Volume(after, s); !ok {
		return Failure("the volume was deleted")
	}
	return state.JobOutcome{}
}

// Volume finds a subject's volume. It is zero if that was deleted, or is still pending.
func (OnVolumes) Volume(snap *store.Snapshot, s Subject) (state.Volume, bool) {
	if v, _ := snap.Volume(s.Target); v.ID == s.ID && !v.Pending {
		return v, true
	}
	return state.Volume{}, false
}
