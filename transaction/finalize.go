package transaction

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
)

// Outcome is how a create or an expansion ended.
type Outcome struct {
	// Accepted is set if what was made is in Snapshot, and not if it was undone.
	Accepted bool
	Snapshot *store.Snapshot
	// Answers is what the owners said of its bricks beforehand.
	Answers Answers
}

// Finalize ends the create of a volume that was pending at revision. It gives
// the owners until the deadline to make the bricks, and then accepts or undoes
// the volume in one compare-and-swap. Any number of daemons may do so at once:
// the first decides, and the others learn its outcome while the records show it.
// After an error the volume may still be pending, or may have been accepted.
func Finalize(ctx context.Context, s *store.Store, peers Peers, v state.Volume, revision int64, deadline time.Time) (Outcome, error) {
	limited, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	answers := Converge(limited, peers, v, revision, func(a Answers) bool { return built(v, a) })

	accepted := false
	snap, err := s.Update(ctx, func(c *store.Change) (err error) {
		accepted, err = decideCreate(c, v, Refused(v, answers))
		return err
	})
	return Outcome{Accepted: accepted, Snapshot: snap, Answers: answers}, err
}

// decideCreate goes by the records, since an answer can be lost, unless a peer refused
// a directory. Undoing deletes the bricks' records, so it conflicts with a
// brick made meanwhile.
func decideCreate(c *store.Change, pending state.Volume, refused bool) (accepted bool, _ error) {
	v, ok := c.Volume(pending.Name)
	if !ok || v.ID != pending.ID {
		return false, unlessUndone(c, pending)
	}
	if !v.Pending {
		return true, nil
	}
	recorded := Suppose(c.BricksIn(v), func(b state.Brick) (wire.BrickReport, error) {
		return wire.BrickReport{Provisioned: b.Provisioned}, nil
	})
	if (refused || !built(v, recorded)) && v.Generation == c.Pool().Generation {
		c.Delete(v)
		undoBricks(c, v)
		return false, nil
	}
	v.Pending = false
	c.Put(v)
	return true, nil
}

var errFinalizedUnseen = errors.New("another peer finished or undid it, and the volume has changed again since")

// unlessUndone fails unless the records show that some new bricks, which they no
// longer have, were undone. They may as well have been accepted and then deleted:
// to make them again would carry out one request twice.
func unlessUndone(c *store.Change, made state.Volume) error {
	for _, slot := range made.Slots() {
		if removal, _ := c.Removal(slot.BrickRef); removal.Undone {
			return nil
		}
	}
	return errFinalizedUnseen
}

// built reports whether enough of a pending volume's bricks exist to accept it.
func built(v state.Volume, answers Answers) bool {
	if !v.NoDeferral {
		return Quorate(v, answers, Stored)
	}
	return !slices.ContainsFunc(v.Subvols, func(sv state.Subvol) bool {
		return Group(sv, answers, Stored).Up() < len(sv.Slots)
	})
}
