package transaction

import (
	"context"
	"slices"
	"time"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
)

// FinalizeExpansion is Finalize for the subvolumes that were joining v at revision.
// Those of a started volume must also serve: its mounts would fail on a
// subvolume that does not.
func FinalizeExpansion(
	ctx context.Context, s *store.Store, peers Peers, v state.Volume, revision int64, deadline time.Time,
) (Outcome, error) {
	limited, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	joining := v.Joining()
	ready := func(a Answers) bool { return built(joining, a) && Quorate(joining, a, Ready(v)) }
	answers := Converge(limited, peers, joining, revision, ready)

	accepted := false
	snap, err := s.Update(ctx, func(c *store.Change) (err error) {
		accepted, err = decideExpansion(c, v, ready(answers) && !Refused(joining, answers))
		return err
	})
	return Outcome{Accepted: accepted, Snapshot: snap, Answers: answers}, err
}

// Ready says when a brick counts as up, given the state of its volume.
func Ready(v state.Volume) func(wire.BrickReport) bool {
	if v.State == state.Started {
		return Serving
	}
	return Stored
}

func decideExpansion(c *store.Change, before state.Volume, ready bool) (accepted bool, _ error) {
	e := before.Expansion
	v, ok := c.Volume(before.Name)
	if !ok || v.ID != before.ID {
		return false, unlessUndone(c, before.Joining())
	}
	if v.Expansion == nil || v.Expansion.ID != e.ID {
		// Any brick can be replaced, but accepted subvolumes use up their ids for good.
		accepted = slices.ContainsFunc(before.Joining().Slots(), func(slot state.Slot) bool { return slices.Contains(v.Slots(), slot) })
		if accepted || v.NextSubvolID() == before.NextSubvolID() {
			return accepted, nil
		}
		return false, unlessUndone(c, before.Joining())
	}
	// An expansion that came from a backup may since have taken data.
	accepted = ready || e.Generation != c.Pool().Generation
	if accepted {
		fix := v.FreshLayoutFix()
		v.Subvols, v.Capacity = v.AllSubvols(), v.Capacity+e.Capacity
		v = v.Counted(c.Format())
		// A volume that never started has no directories yet.
		if v.State != state.Created || v.Scattered || e.Generation != c.Pool().Generation {
			v.Scattered, v.LayoutFix = true, fix
		}
	} else {
		undoBricks(c, v.Joining())
	}
	v.Expansion = nil
	c.Put(v)
	return accepted, nil
}

// Refused reports whether a peer found an explicit brick of v unfit.
func Refused(v state.Volume, answers Answers) bool {
	return slices.ContainsFunc(v.Slots(), func(slot state.Slot) bool {
		report, _ := answers.Brick(slot.BrickRef)
		return report.Refused
	})
}

// undoBricks drops bricks that no client has used.
func undoBricks(c *store.Change, v state.Volume) {
	for _, slot := range v.Slots() {
		UndoBrick(c, slot.BrickRef)
	}
}
